// The choices of a first phase of dual coordinate ascent. They were set on WordNet's definitions,
// as tf-idf and as counts, with 5,000 to 118,000 rows and C from 0.1 to 100.
#pragma once

#include <span>

#include "objective/penalty.hpp"
#include "policy/cost_model.hpp"
#include "policy/strategy.hpp"

namespace fastlogit {

bool suits_dual_start(const Workload& work, const Penalty& penalty, Index max_iterations,
                      const Strategy& forced);
// Whether a start is far enough from the minimum: by the coordinates that want to move under an L1
// term, and otherwise by a bound on its relative gap.
bool has_many_violators(const Workload& work, Index violators, const Strategy& forced);
bool has_wide_gap(double gap, const Strategy& forced);
// Whether it will be fast on rows of this mean squared norm, in its own metric.
bool has_fast_dual(const Workload& work, double norm, const Strategy& forced);

// The rows from which the columns' typical sizes are judged.
inline constexpr Index kDualSampleRows = 2048;
Index dual_batch_rows(Index rows);

// Proximal terms weaken by this factor in each epoch, up to a limit. Weak ones follow flat
// directions faster, but slow the residuals down.
inline constexpr double kReachGrowth = 1.08, kMostReach = 30;

// What an epoch met, summed over its rows.
struct Epoch {
  double loss = 0;
  double gain = 0;  // in the dual objective
};
// What the next epoch's steps are held back by, given those so far.
double dual_caution(std::span<const Epoch> epochs);
bool has_settled(Epoch epoch, double tolerance);
bool has_slowed(std::span<const Epoch> epochs);
// After this many epochs, a column is dropped if its gradient is under the returned share of its L1
// weight. The solver that follows brings back any that were wrongly dropped.
double shrinking_share(Index epochs);

}  // namespace fastlogit
