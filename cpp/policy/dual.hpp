// The choices of a first phase of dual coordinate ascent. They were set on WordNet's definitions,
// as tf-idf and as counts, with 5,000 to 118,000 rows and C from 0.1 to 100.
#pragma once

#include <span>

#include "objective/penalty.hpp"
#include "policy/cost_model.hpp"
#include "policy/strategy.hpp"

namespace fastlogit {

// Three tests, each dearer than the last. The first reads only the shape and the penalty.
bool suits_dual_start(const Workload& work, const Penalty& penalty, Index max_iterations,
                      const Strategy& forced);
// With an L1 term: whether this many coordinates that want to move are enough to repay it.
bool repays_dual_start(const Workload& work, Index violators, const Strategy& forced);
// Whether it will be fast on rows of this mean squared norm, in its own metric.
bool has_fast_dual(const Workload& work, double norm, const Strategy& forced);

// The rows from which the columns' typical sizes are judged.
inline constexpr Index kDualSampleRows = 2048;
Index dual_batch_rows(Index rows);

// What an epoch met, summed over its rows.
struct Epoch {
  double loss = 0;
  double gain = 0;  // in the dual objective
};
// What the next epoch's steps are held back by, given those so far.
double dual_caution(std::span<const Epoch> epochs);
bool ends_dual_start(std::span<const Epoch> epochs, double tolerance);
// After this many epochs, a column is dropped if its gradient is under the returned share of its L1
// weight. The solver that follows brings back any that were wrongly dropped.
double shrinking_share(Index epochs);

}  // namespace fastlogit
