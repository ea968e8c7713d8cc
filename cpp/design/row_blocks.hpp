// What a pass needs of a matrix: its products with a few vectors, a block of rows at a time.
#pragma once

#include <vector>

#include "linalg/score_block.hpp"
#include "runtime/buffer.hpp"
#include "simd/simd.hpp"

namespace fastlogit {

// Where a matrix's kernels want the coefficient of each output and column, and put its gradient.
// With one output, every matrix takes a plain vector.
struct Packing {
  // A run of columns that are packed alike.
  struct Segment {
    Range columns;
    Index offset, output_stride, column_stride;

    Index operator()(Index output, Index column) const {
      return offset + output * output_stride + (column - columns.begin) * column_stride;
    }
  };

  std::vector<Segment> segments;
  Index size;

  // Calls use(segment, columns) on the part of `chosen` that each segment holds.
  template <class Use>
  void for_segments(Range chosen, Use use) const {
    for (const Segment& segment : segments) {
      const Range both = intersection(chosen, segment.columns);
      if (both.size() > 0) use(segment, both);
    }
  }
};

// Dense matrices take each output's coefficients in whole vectors.
inline Index dense_stride(Index columns, Index outputs) {
  return outputs == 1 ? columns : round_up(columns, simd::kWidth);
}

inline Packing dense_packing(Index columns, Index outputs) {
  const Index stride = dense_stride(columns, outputs);
  return {{{{0, columns}, 0, stride, 1}}, outputs * stride};
}

class RowBlocks {
 public:
  virtual ~RowBlocks() = default;

  virtual Packing packing(Index outputs) const = 0;
  // Few enough rows that the gradient finds in the cache what the scores have read.
  virtual Index block_rows(Index outputs) const = 0;

  // Both take the rows from `first` on. With `squared`, they use the squares of X's entries.
  virtual void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                          Buffer<double>& scratch) const = 0;
  virtual void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                            Buffer<double>& scratch) const = 0;
};

}  // namespace fastlogit
