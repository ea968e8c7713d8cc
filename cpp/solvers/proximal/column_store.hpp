#pragma once

#include <deque>

#include "design/design_matrix.hpp"
#include "objective/problem.hpp"

namespace fastlogit {

// The columns that coordinate descent has asked for, centred but not scaled: in place, or copies.
class ColumnStore {
 public:
  struct Column {
    const double* values = nullptr;
    const std::int32_t* rows = nullptr;       // null if every row has a value
    Index count = -1;                         // negative until stored
    const std::int16_t* quantized = nullptr;  // with kLargestQuantized for its largest size
  };

  ColumnStore(Problem& problem, const DesignMatrix& x)
      : problem_(problem), x_(x), columns_(problem.layout.width()) {}

  void require(Selection coordinates);
  // Adds the 16-bit form of full columns that it holds, padded with zeros to this length.
  void quantize(Selection coordinates, Index length);
  const Column& operator[](Index column) const { return columns_[column]; }
  // For one model at a time. It outlasts them, as fresh memory costs more than filling it.
  float* scratch(Index size) {
    return scratch_.reserve(size > scratch_size_ ? scratch_size_ = size + size / 2 : size);
  }

 private:
  void store_full(Index column, double* values);
  void store_sparse();

  Problem& problem_;
  const DesignMatrix& x_;
  std::vector<Column> columns_;
  Buffer<float> scratch_;
  Index scratch_size_ = 0;
  std::vector<Compressed> sparse_;
  std::deque<Buffer<double>> full_;
  std::deque<Buffer<std::int16_t>> quantized_;
};

}  // namespace fastlogit
