#include "policy/dual.hpp"

#include "design/row_batches.hpp"

namespace fastlogit {

// It wins on short rows of rare columns, as in text. There the other solvers' vectors are as large
// as X, and their steps are many.
bool suits_dual_start(const Workload& work, const Penalty& penalty, Index max_iterations,
                      const Strategy& forced) {
  constexpr Index kLeastEntries = 1 << 15, kMostPerRow = 64, kMostPerColumn = 16,
                  kMostPerColumnWithL1 = 24;
  const Shape shape = work.shape;
  // What is kept for each row takes as much room as this many entries.
  const Index for_rows = shape.rows * (9 + work.layout.outputs);
  if (work.streamed || shape.stored + for_rows > kMostBatched || max_iterations == 0) return false;
  const Index per_column = penalty.smooth() ? kMostPerColumn : kMostPerColumnWithL1;
  const bool pays = !shape.dense() && shape.factors == 0 && shape.stored >= kLeastEntries &&
                    shape.stored <= std::min(kMostPerRow * shape.rows, per_column * shape.columns);
  return forced.dual_start.value_or(pays) && !penalty.lower.array().isFinite().any() &&
         !penalty.upper.array().isFinite().any() && !(penalty.l2.isZero(0) && penalty.l1.isZero(0));
}

bool has_many_violators(const Workload& work, Index violators, const Strategy& forced) {
  constexpr Index kRowsPerViolator = 40;
  return forced.dual_start.value_or(kRowsPerViolator * violators >= work.shape.rows);
}

// It starts afresh, which costs as much as L-BFGS takes to close a gap of this size.
bool has_wide_gap(double gap, const Strategy& forced) {
  constexpr double kWideGap = 2e-3;
  return forced.dual_start.value_or(gap > kWideGap);
}

// A visit removes about 1 / (1 + norm / 4) of a residual's error. Under a strong penalty, L-BFGS
// needs few steps too.
bool has_fast_dual(const Workload& work, double norm, const Strategy& forced) {
  constexpr double kLeastNorm = 0.5, kLargestNorm = 40;
  return forced.dual_start.value_or(kLeastNorm <= norm * double(work.layout.outputs) &&
                                    norm <= kLargestNorm);
}

// Long batches are faster to read. But common columns then need a strong proximal term, which slows
// them unless the batches are many.
Index dual_batch_rows(Index rows) {
  constexpr Index kFewestRows = 16, kFewestBatches = 512;
  return std::clamp(Index(std::bit_floor(std::size_t(rows / kFewestBatches))), kFewestRows,
                    RowBatches::kMostRows);
}

// In the first epoch, each row would fit the coefficients as if no others were to come. Later, a
// gain that rises shows that the steps overshoot.
double dual_caution(std::span<const Epoch> epochs) {
  constexpr double kFirstCaution = 2, kAfterRise = 1.5;
  double caution = epochs.empty() ? kFirstCaution : 1;
  for (std::size_t at = 2; at < epochs.size(); ++at)
    caution *= epochs[at].gain > epochs[at - 1].gain ? kAfterRise : 1;
  return caution;
}

bool has_settled(Epoch epoch, double tolerance) {
  constexpr double kLeastGain = 1e-11;  // that float32 can follow
  constexpr double kOfTolerance = 0.7;  // a duality gap then mostly confirms it at once
  return epoch.gain <= kOfTolerance * std::max(tolerance, kLeastGain) * epoch.loss &&
         std::isfinite(epoch.loss);
}

// It is slower than the solver that follows if the last few epochs left this much of the gain.
bool has_slowed(std::span<const Epoch> epochs) {
  constexpr std::size_t kJudged = 6;
  constexpr double kSlowContraction = 0.3;
  const double gain = epochs.back().gain;
  return !std::isfinite(gain) ||
         (epochs.size() > kJudged + 1 &&
          !(gain < kSlowContraction * epochs[epochs.size() - 1 - kJudged].gain));
}

double shrinking_share(Index epochs) {
  constexpr Index kEarly = 4, kLate = 11;
  constexpr double kEarlyShare = 0.35, kLateShare = 0.75;
  return epochs == kEarly ? kEarlyShare : epochs == kLate ? kLateShare : 0;
}

}  // namespace fastlogit
