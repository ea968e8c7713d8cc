// What a pass needs of a matrix: its products with a few vectors, a block of rows at a time.
#pragma once

#include "family/link.hpp"
#include "runtime/buffer.hpp"
#include "simd/simd.hpp"

namespace fastlogit {

// Where a matrix wants the coefficient of (output, column), and puts its gradient.
struct Layout {
  Index output_stride, column_stride, size;
  Index operator()(Index output, Index column) const {
    return output * output_stride + column * column_stride;
  }
};

// That of dense X and of its quantized copy: each output's coefficients in whole vectors.
inline Layout dense_layout(Index columns, Index outputs) {
  const Index stride = round_up(columns, simd::kWidth);
  return {stride, 1, outputs * stride};
}

class RowBlocks {
 public:
  virtual ~RowBlocks() = default;

  virtual Layout layout(Index outputs) const = 0;
  // Few enough rows that the gradient finds in the cache what the scores have read.
  virtual Index block_rows(Index outputs) const = 0;

  // Both take the rows from `first` on. With `squared`, they use the squares of X's entries.
  virtual void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                          Buffer<double>& scratch) const = 0;
  virtual void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                            Buffer<double>& scratch) const = 0;
};

}  // namespace fastlogit
