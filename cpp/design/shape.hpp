#pragma once

#include "runtime/index.hpp"

namespace fastlogit {

struct Shape {
  Index rows, columns;
  Index stored;         // entries in all
  Index dense_columns;  // those with an entry in every row, which is found without an index
  Index factors = 0;    // blocks of one-hot columns that are held as codes

  bool dense() const { return dense_columns == columns; }
  Index dense_entries() const { return rows * dense_columns; }
  Index indexed_entries() const { return std::max<Index>(stored - dense_entries(), 0); }
  double density() const { return double(stored) / std::max(double(rows) * double(columns), 1.0); }
};

}  // namespace fastlogit
