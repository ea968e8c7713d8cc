// How a step's direction and first length are found.
#pragma once

#include "policy/cost_model.hpp"
#include "policy/strategy.hpp"

namespace fastlogit {

// The gap from which the last step may be relied on for the rest, in tolerances. Should it gain
// nothing, the gap is still well below the hundred tolerances that would be a fault.
inline constexpr double kForesight = 30;

// A gain below this share of the objective is lost in rounding.
inline constexpr double kImperceptibleGain = 1e-20;

// A step is far from the minimum if it should gain this share of the objective.
inline constexpr double kFarGain = 0.01;

// There, a quadratic model misjudges how long a step should be. This is the share of rows that
// tells instead, or 0.
inline double step_sample_share(const Workload& work, double gain, const Strategy& forced) {
  constexpr double kShare = 1.0 / 16, kFewestRows = 512, kLargestShare = 1.0 / 8;
  const double rows = work.rows_read();
  const bool pays = forced.sample_steps.value_or(kFewestRows <= kLargestShare * rows);
  return pays && gain >= kFarGain ? std::min(std::max(kFewestRows, kShare * rows) / rows, 1.0) : 0;
}

// A ray through all rows holds two numbers for each score.
inline bool can_trace_all_rows(const Workload& work) {
  constexpr Index kMostScores = 1 << 24;
  return !work.streamed && work.shape.rows * work.layout.outputs <= kMostScores;
}

// From a flat start Newton's steps fall short, as the curvature shrinks while the scores grow. The
// larger the share of the objective that a step gains, the more so.
inline double newton_lengthening(double gain, const Strategy& forced) {
  constexpr double kLeastGain = 0.02, kMostGain = 0.35, kLengthPerGain = 3;
  if (gain <= kLeastGain || forced.lengthen_steps == false) return 1;
  return 1 + kLengthPerGain * std::min(gain, kMostGain);
}

struct History {
  Index pairs;
  bool float32;
};

// A long history costs as much to read as X does. It is then kept short and in float32, whose
// errors only a dense preconditioner could amplify.
inline History lbfgs_history(const Workload& work, const Strategy& forced) {
  constexpr Index kLongVector = 20000;
  constexpr History kShort{6, true}, kLong{24, false};
  return forced.short_history.value_or(work.layout.size() > kLongVector) ? kShort : kLong;
}

}  // namespace fastlogit
