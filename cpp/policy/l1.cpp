#include "policy/l1.hpp"

#include "policy/steps.hpp"

namespace fastlogit {
namespace {

// A Gram matrix of this size costs next to nothing. On a stream, a change of working set costs a
// pass as well, so more are taken; and past the last, only a secant model is left.
constexpr Index kSmallGram = 128, kSmallStreamedGram = 1024, kLargestStreamedGram = 2048;
// A Gram matrix pays when the data's columns are this many times longer than its own: up to a
// middling size, and past it.
constexpr Index kMiddlingGram = 1536;
constexpr double kLengthForMiddlingGram = 3, kLengthForLargeGram = 32;
constexpr double kSweepsSavedByGram = 20;

// A working set can double. It starts larger where a pass is dear beside a sweep.
constexpr Index kFirstDenseGrowth = 128, kFirstIndexedGrowth = 1024;

constexpr Index kManySteps = 12;  // Newton's method seldom needs more
// A fit is nearly done once a step gains less than this many tolerances.
constexpr double kNearlyDone = 10;

// On a table of factors, a secant model that has needed this many steps gives way to an exact one.
constexpr Index kMostTableSteps = 120;

constexpr double kRareMaxAbs = 10;  // that of a flag in one row of a hundred
constexpr Index kRowsPerSecantCoordinate = 4;
// From this step on, a secant start is slow if the last few have not cut the decrease to this.
constexpr std::size_t kFirstJudgedSecantStep = 6, kJudgedSecantSteps = 5;
constexpr double kSlowSecantContraction = 0.1;

// Shares of the decrease that an inner solve may leave. Sweeps of a Gram matrix are cheap beside a
// pass, and sweeps of columns are not.
constexpr double kIncompleteShare = 0.1, kColumnsShare = 0.03, kThoroughShare = 1e-3;
constexpr double kDecisiveTolerances = 4;

constexpr double kLargestCopy = 0.25;  // of X
constexpr Index kLeastSpare = 96, kFirstSpare = 384, kColumnsPerSpare = 40;

bool is_slow(Decreases decreases) { return std::ssize(decreases) >= kManySteps; }

bool is_nearly_done(Decreases decreases, double enough) {
  return !decreases.empty() && decreases.back() < kNearlyDone * enough;
}

}  // namespace

bool suits_whole_working_set(const Workload& work, const Strategy& forced) {
  const Index size = work.layout.size();
  const bool small = size <= (work.streamed ? kSmallStreamedGram : kSmallGram);
  return forced.l1_model.value_or(L1ModelKind::gram) == L1ModelKind::gram &&
         forced.secant_start != true && size <= kLargestHessian &&
         forced.whole_working_set.value_or(small);
}

Index working_set_growth(const Workload& work, Index free) {
  if (work.shape.factors > 0) return work.layout.size();
  return std::max(free, work.shape.dense() ? kFirstDenseGrowth : kFirstIndexedGrowth);
}

// Tall sparse data whose columns are all rare, so that they hardly overlap. A pass costs less than
// a sweep of its columns, and a diagonal with secant updates needs few.
bool suits_secant_start(const Workload& work, const Scaling& scaling, const Strategy& forced) {
  const auto max_abs = scaling.max_abs.head(work.shape.columns).array();
  return !forced.l1_model && forced.secant_start.value_or(
                                 !work.streamed && !work.shape.dense() && work.shape.factors == 0 &&
                                 work.shape.rows >= kRowsPerSecantCoordinate * work.layout.size() &&
                                 (max_abs == 0 || max_abs > kRareMaxAbs).all());
}

bool secant_makes_progress(Decreases decreases, double enough) {
  const std::size_t steps = decreases.size();
  const bool slow =
      steps >= kFirstJudgedSecantStep &&
      decreases.back() > kSlowSecantContraction * decreases[steps - kJudgedSecantSteps];
  return !slow && !is_nearly_done(decreases, enough);
}

L1ModelKind choose_l1_model(Index size, Decreases decreases, bool secant_start,
                            const HessianSchedule& schedule, const Strategy& forced) {
  using enum L1ModelKind;
  const Workload& work = schedule.work();
  const bool fits = size <= kLargestHessian;
  if (forced.l1_model == secant || (forced.l1_model == gram && fits) ||
      (forced.l1_model == columns && !work.streamed))
    return *forced.l1_model;
  if (schedule.exact() && fits) return gram;
  if (secant_start) return secant;
  if (work.shape.factors > 0 && size > kSmallGram && std::ssize(decreases) < kMostTableSteps)
    return secant;
  if (work.streamed) return size <= kLargestStreamedGram ? gram : secant;

  // Slow fits have many flat directions, which a Cholesky factor follows from kink to kink.
  if (size <= kSmallGram || (size <= kMiddlingGram && is_slow(decreases))) return gram;
  const double length = work.shape.density() * double(work.shape.rows);
  const double needed = size <= kMiddlingGram ? kLengthForMiddlingGram : kLengthForLargeGram;
  // Short sparse rows can make it cheaper than the sweeps that it saves.
  const double sweeps = kSweepsSavedByGram * kIndexedEntryCost * length * double(size);
  const bool pays =
      length >= double(size) * needed || (!work.shape.dense() && schedule.cost(1, size) < sweeps);
  return fits && pays ? gram : columns;
}

double exact_l1_step_cost(const Workload& work, Index size, const Strategy& forced) {
  if (forced.l1_model.value_or(L1ModelKind::gram) != L1ModelKind::gram) return kInfinity;
  return exact_newton_cost(work, size) + 2 * factor_cost(double(size));  // it takes a few factors
}

// Rounding gives a flat direction some curvature, and so shortens the step along it. That hides
// next to nothing if an L1 term ends the direction at a kink. Beside an outlier, too few digits are
// left.
bool suits_quantized_columns(const Problem& problem, const Penalty& penalty, Selection working,
                             Decreases decreases, const Strategy& forced) {
  constexpr Index kLeastEntries = 1 << 17;  // fewer stay in the cache
  const Index entries = problem.shape.rows * std::ssize(working);
  if (!problem.shape.dense() || is_slow(decreases)) return false;
  const auto has_kink = [&](Index at) {
    return penalty.l1[at] > 0 || problem.layout.column_of(at) == problem.layout.columns;
  };
  return forced.quantize_columns.value_or(entries >= kLeastEntries &&
                                          problem.scaling.has_no_outliers() &&
                                          std::ranges::all_of(working, has_kink));
}

Index recent_steps(Decreases decreases) {
  constexpr Index kStepsPerRecent = 8;
  return std::max<Index>(std::ssize(decreases) - kManySteps, 0) / kStepsPerRecent;
}

Accuracy inner_accuracy(const Workload& work, L1ModelKind kind, bool complete, Decreases decreases,
                        double enough) {
  const bool gram = kind == L1ModelKind::gram, distrusts_sweeps = gram && is_slow(decreases);
  if (!complete) return {kIncompleteShare, 0, distrusts_sweeps};
  // The end of a long fit is thorough, as flat directions may be what made it long.
  const bool doubtful = recent_steps(decreases) > 0 && is_nearly_done(decreases, enough);
  const bool dear_sweeps = kind == L1ModelKind::columns || (!gram && work.shape.factors > 0);
  return {dear_sweeps && !doubtful ? kColumnsShare : kThoroughShare,
          (gram ? kForesight : kDecisiveTolerances) * enough, distrusts_sweeps};
}

Index ScreeningSizes::spare(Index free, Index violators, bool started) const {
  const Index most = std::max(2 * free, first_spare);
  // Once some columns are fitted, the violators tell well which come next.
  return started ? std::min(2 * violators + least_spare, most) : most;
}

std::optional<ScreeningSizes> choose_screening(const Workload& work, const Strategy& forced) {
  const Shape shape = work.shape;
  const double room = kLargestCopy * double(shape.columns);
  const bool pays = shape.dense() && room > 2 * kFirstSpare;
  if (work.streamed || !forced.screen.value_or(pays)) return std::nullopt;
  if (!pays) return ScreeningSizes{shape.columns, 1, 1};  // so that few columns still need rounds
  return ScreeningSizes{
      Index(room), kLeastSpare,
      std::max(kFirstSpare, std::min(shape.columns / kColumnsPerSpare, shape.rows / 2))};
}

}  // namespace fastlogit
