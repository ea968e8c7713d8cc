// What a factor's codes say about the rows, apart from any coefficients.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/thread_pool.hpp"

namespace fastlogit {

// Each row has one of this many levels.
struct Factor {
  std::span<const std::int32_t> codes;
  Index levels;
};

// The rows in the order of their levels, and in their own within a level.
struct SortedRows {
  explicit SortedRows(Factor factor);

  std::vector<Index> rows, starts;

  Range of(Index level) const { return {starts[level], starts[level + 1]}; }
};

// Clears `kept` for the rows of levels whose shares of events are all 0 or all 1, until no level is
// left that has become so.
void drop_constant_levels(std::span<const Factor> factors, const double* shares, bool* kept,
                          ThreadPool& pool);

// An event leads from its level of the first factor to that of the second, and any other row back.
// True if a few passes show that all levels reach each other, as they do in well mixed data.
bool is_plainly_connected(Factor first, Factor second, const double* shares);

}  // namespace fastlogit
