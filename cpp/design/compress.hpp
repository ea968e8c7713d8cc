#pragma once

#include <limits>
#include <numeric>
#include <stdexcept>

#include "design/design_matrix.hpp"

namespace fastlogit {

// A counting sort of the entries that visit(emit) passes to emit(row, column, value).
template <class Visit>
Compressed compress_entries(Index rows, Index columns, bool by_row, Visit visit) {
  if ((by_row ? columns : rows) > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("this solver is limited to 2**31 - 1 rows and columns");
  }
  Compressed out;
  out.starts.assign((by_row ? rows : columns) + 2, 0);
  std::int64_t* const counts = out.starts.data() + 2;
  visit([=](Index row, Index column, double) { ++counts[by_row ? row : column]; });
  std::partial_sum(out.starts.begin(), out.starts.end(), out.starts.begin());
  out.indices.resize(out.starts.back());
  out.values.resize(out.starts.back());
  std::int64_t* const next = out.starts.data() + 1;
  visit([=, indices = out.indices.data(), values = out.values.data()](Index row, Index column,
                                                                      double value) {
    const std::int64_t at = next[by_row ? row : column]++;
    indices[at] = std::int32_t(by_row ? column : row);
    values[at] = value;
  });
  out.starts.pop_back();
  return out;
}

}  // namespace fastlogit
