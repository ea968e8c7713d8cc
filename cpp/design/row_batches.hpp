// A float32 copy of sparse rows in small batches, for methods that step after each batch.
#pragma once

#include "design/design_matrix.hpp"

namespace fastlogit {

// Entries, of 8 bytes each: 256 MB.
inline constexpr Index kMostBatched = 1 << 25;

// The numbers that a batch is multiplied with: for each column, one for each output.
class BatchTable {
 public:
  // Rows are padded with entries in spare columns: several, so that no write waits for another.
  static constexpr Index kSpareColumns = 4;

  BatchTable(Index columns, Index outputs)
      : width_(outputs <= 8 ? Index(std::bit_ceil(std::size_t(outputs))) : round_up(outputs, 16)) {
    values_.zeros((columns + kSpareColumns) * width_);
  }

  Index width() const { return width_; }
  float* operator[](Index column) const { return &values_[column * width_]; }

  // Empty, or one for each column and spare. Its numbers are then read this much nearer to zero.
  std::vector<float> thresholds;

 private:
  Index width_;
  Buffer<float> values_;
};

class RowBatches {
 public:
  static constexpr Index kMostRows = 128;

  struct Column {
    float factor;   // of its entries in the copy
    float typical;  // the mean size of those, zeros included
  };

  // It takes these rows in this order, `batch_rows` at a time, and adds a last column of ones.
  RowBatches(const DesignMatrix& x, Selection rows, Index batch_rows,
             std::span<const Column> columns, ThreadPool& pool);

  Index size() const { return std::ssize(batches_); }
  // A batch's rows, as positions among those taken.
  Range places(Index batch) const {
    return {batch * batch_rows_, std::min((batch + 1) * batch_rows_, rows_)};
  }
  // For each position: the row's squared norm, and the sum of its likely products with the rest of
  // its batch.
  const float* norms() const { return norms_.data(); }
  const float* overlaps() const { return overlaps_.data(); }

  // Sets the scores. With thresholds, it also sets the squared norms of the entries whose numbers
  // are past theirs.
  void score(Index batch, const BatchTable& table, ScoreBlock scores, ScoreBlock active) const;
  // Adds each row to the table, times its amounts.
  void add(Index batch, ScoreBlock amounts, BatchTable& table) const;

  // Drops the other columns, and numbers these rising ones by position.
  void keep(Selection columns, ThreadPool& pool);

  // Four entries of a row. Rows are padded to whole quads, so that their loops have few lengths.
  struct Quad {
    std::int32_t columns[4];
    float values[4];
  };
  struct Line {
    std::int32_t row, quads;
  };

 private:
  class Draft;

  std::span<Line> lines(Index batch) const {
    return {&lines_[places(batch).begin], std::size_t(places(batch).size())};
  }

  Index rows_, batch_rows_, columns_;
  std::vector<Quad*> batches_;  // where each starts
  Buffer<Quad> quads_;
  Buffer<Line> lines_;  // by length within a batch, so that the processor foresees where each ends
  std::vector<float> norms_, overlaps_;
};

}  // namespace fastlogit
