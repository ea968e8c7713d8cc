#include "policy/stages.hpp"

namespace fastlogit {
namespace {

// A small problem takes Newton's method if a step costs no more than this and so many passes.
constexpr double kNewtonAllowance = 2e4, kPassesPerNewtonStep = 4;

constexpr Index kLeastSharedEntries = 1 << 21;

// With fewer stored entries, or a denser sample, a warm-up saves less than it costs.
constexpr Index kLeastSubsampledEntries = 1 << 20, kLeastStride = 4;
constexpr Index kMostStride = 32, kFewestSampledRows = 4096;
// The rows of the rarest class that a rough fit needs: for each column, and beside those.
constexpr Index kRowsPerColumn = 12, kSpareRows = 200;

// From this stride on, a warm-up is cheaper than a quantized copy.
constexpr Index kCheapStride = 8;
// On fewer columns the exponentials take the time, with one output and with several.
constexpr Index kFewestQuantizedColumns = 48, kFewestQuantizedColumnsOfMany = 16;

// With fewer coordinates, a first step from the last Hessian predicts as well, for no extra pass.
constexpr Index kLeastExtrapolatedSize = 2048;

Index subsample_stride(const Workload& work, Index rarest_class_rows) {
  if (work.shape.stored < kLeastSubsampledEntries) return 1;
  const Index needed = kRowsPerColumn * work.layout.width() + kSpareRows;
  const Index every =
      std::min({rarest_class_rows / needed, kMostStride, work.shape.rows / kFewestSampledRows});
  return every >= kLeastStride ? every : 1;
}

}  // namespace

Algorithm choose_algorithm(const Workload& work, Algorithm asked, const Strategy& forced) {
  if (asked != Algorithm::automatic) return asked;
  const bool cheap =
      exact_newton_cost(work) < kNewtonAllowance + kPassesPerNewtonStep * iteration_cost(work);
  return is_small(work) && cheap && !forced.preconditioner ? Algorithm::newton : Algorithm::lbfgs;
}

bool suits_one_thread(Shape shape, Algorithm algorithm) {
  // Sweeps of sparse columns are serial.
  return shape.stored < kLeastSharedEntries || (!shape.dense() && algorithm == Algorithm::cd);
}

Stages choose_stages(const Workload& work, Algorithm algorithm, Start start,
                     const Strategy& forced) {
  if (work.streamed || algorithm == Algorithm::gd || start.max_iterations == 0) return {1, false};
  const Index every = forced.warm_up == false ? 1 : subsample_stride(work, start.rarest_class_rows);

  // A copy costs about two passes, so it is for fits that will need many.
  const Index fewest_columns =
      work.layout.outputs > 1 ? kFewestQuantizedColumnsOfMany : kFewestQuantizedColumns;
  const bool long_fit = start.cold && every < kCheapStride && start.max_iterations > 1 &&
                        !is_small(work) && algorithm != Algorithm::newton;
  const bool quantize = work.quantizable &&
                        forced.quantize.value_or(long_fit && work.shape.columns >= fewest_columns);
  if (forced.warm_up == true) return {std::max(every, kLeastStride), quantize};
  return {quantize ? 1 : every, quantize};
}

bool suits_active_set(const Workload& work, const Family& family, const Penalty& penalty,
                      const Strategy& forced) {
  constexpr Index kMostBounds = 32;
  // Smooth steps avoid the null space, which a bound can make worth following.
  if (penalty.smooth() || !penalty.l1.isZero(0) || family.traits.shift_invariant) return false;
  const Index bounds =
      (penalty.lower.array().isFinite() || penalty.upper.array().isFinite()).count();
  return forced.active_set.value_or(work.shape.factors > 0 && work.layout.size() > 256 &&
                                    0 < bounds && bounds <= kMostBounds && !forced.l1_model);
}

bool suits_extrapolation(const Workload& work, Algorithm algorithm, bool screened,
                         const Strategy& forced) {
  const bool long_inner_solves = algorithm == Algorithm::cd && !work.shape.dense() &&
                                 work.layout.size() > kLeastExtrapolatedSize;
  return forced.extrapolate.value_or(screened || long_inner_solves);
}

}  // namespace fastlogit
