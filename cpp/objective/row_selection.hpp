#pragma once

#include <span>
#include <vector>

#include "runtime/index.hpp"

namespace fastlogit {

// The rows that a loss reads, in runs. The others have no weight, or are left out of a sample.
struct RowSelection {
  std::vector<Range> runs;
  double share;       // of all rows
  double multiplier;  // of the weights, which makes up for the sampling
};

// Cuts the rows into runs of this length, and takes one in `every` of those that have any weight.
RowSelection select_rows(Index rows, const double* weights, Index length, Index every = 1);

// The parts of `runs` within evenly spaced stretches of this length, which hold this share of rows.
std::vector<Range> spaced_runs(std::span<const Range> runs, Index length, double share);

}  // namespace fastlogit
