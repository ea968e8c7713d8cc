#pragma once

#include <deque>

#include "objective/row_loss.hpp"

namespace fastlogit {

// Standardised copies of the columns that coordinate descent has asked for.
class ColumnStore {
 public:
  struct Column {
    const double* values = nullptr;
    const std::int32_t* rows = nullptr;  // null if every row has a value
    Index count = -1;                    // negative until stored
  };

  explicit ColumnStore(const RowLoss& loss) : loss_(loss), columns_(loss.width()) {}

  void require(Selection coordinates);
  const Column& operator[](Index column) const { return columns_[column]; }

 private:
  const RowLoss& loss_;
  std::vector<Column> columns_;
  std::deque<Compressed> sparse_;
  std::deque<Vector> full_;
};

}  // namespace fastlogit
