#include "policy/hessian_schedule.hpp"

namespace fastlogit {
namespace {

// With m rows for w coordinates, a step leaves about w / m of the gap. Near the minimum it pays to
// spend more. Blocks leave out the coupling of outputs anyway, so they need fewer rows. Fewer than
// these underrate enough directions to cost more passes than they save.
struct SampleSize {
  double share_of_pass, rows_per_coordinate, rows_per_block_coordinate;
};
constexpr SampleSize kFarSample{0.15, 8, 2}, kNearSample{0.5, 10, 3};
// The least common of a block of one-hot columns needs some rows of its own.
constexpr SampleSize kCommonSample{0.15, 32, 32};
constexpr double kSpareSampleRows = 200;
constexpr double kLargestSample = 0.7;  // of the rows; past it, drawing costs more than it saves

constexpr double kDiagonalPasses = 1.3, kDrawCost = 4;  // the second is for each row

// A row's curvature changes by the share that its score moves. Curvatures sum to about 0.3 of the
// loss, so the root of a step's relative decrease, times this, says how far the scores will move.
constexpr double kDriftPerRootDecrease = 2.6;
constexpr double kNearDrift = 0.5;

// An exact Hessian is kept for a last few tiny steps.
constexpr double kExactDrift = 1e-3;
constexpr int kExactSteps = 2;
// The diagonal is only a rough guide, so it is renewed less and less often.
constexpr double kDiagonalDrift = 0.5, kDiagonalSteps = 2, kPatienceGrowth = 1.5, kMostPatience = 8;
// The dearer a Hessian, the further it may drift and the longer it must serve. Its price is in
// iterations. One that still cuts the decrease this fast is kept.
constexpr double kDrift = 0.15, kDriftPerPrice = 0.3, kStepsPerPrice = 0.4, kFastContraction = 0.03;
// Slow progress has cost more than a better Hessian would. Without drift, its sample was too small.
constexpr double kSlowSteps = 4, kSlowStepsPerPrice = 2, kSlowContraction = 0.3, kNoDrift = 0.1;

// A step this short took further trials, and one this short has a Hessian to blame.
constexpr double kBacktrackedLength = 0.5, kBacktrackingPasses = 2, kMisjudgedLength = 0.25;
// How a sample grows: after slow progress, a misjudged step and a failed one.
constexpr double kGrowthIfSlow = 2, kGrowthIfMisjudged = 4, kGrowthIfFailed = 8;

// The curvature of a few rows can fall unseen by e to the power of their scores' move. The gap
// would be underrated as much, and the tolerance has room for a factor of 20. Where a column has no
// penalty, those rows may be separated, which only their present curvature shows.
constexpr double kSafeMove = 3, kSafeUnpenalisedMove = 0.3;

// Newton's method needs at least about this many steps, so a fit that turns to it after spending as
// much costs at most about twice what it would have alone.
constexpr double kNewtonSteps = 5;

}  // namespace

HessianSchedule::HessianSchedule(const Loss& loss, HessianRows rows, const Strategy& forced)
    : problem_(loss.problem),
      work_(Workload::of(loss)),
      first_rows_(rows),
      usual_rows_(rows),
      rows_(rows),
      request_{{}, kInfinity, forced.float32_hessians == false} {}

void HessianSchedule::restart(const Loss& loss) {
  assert(&loss.problem == &problem_);
  work_ = Workload::of(loss);
  rows_ = usual_rows_;
  spent_ = 0;
}

void HessianSchedule::choose(HessianParts parts) {
  request_.blocks = std::move(parts.blocks);
  request_.with_diagonal = parts.with_diagonal;
  built_at_.reset();
  patience_ = 1;
}

double HessianSchedule::sample_rows(Index count, Index width, bool with_diagonal) const {
  if (rows_ != HessianRows::sampled || count == 0) return kInfinity;
  const SampleSize size = with_diagonal ? kCommonSample : near_ ? kNearSample : kFarSample;
  const double budget = size.share_of_pass * pass_cost(work_) / double(count);
  const double least =
      (count > 1 ? size.rows_per_block_coordinate : size.rows_per_coordinate) * double(width) +
      kSpareSampleRows;
  const double rows =
      enlargement_ * std::max(least, budget / hessian_row_cost(work_.shape, double(width)));
  return rows < kLargestSample * work_.rows_read() ? std::ceil(rows) : kInfinity;
}

double HessianSchedule::cost(Index count, Index width, bool with_diagonal) const {
  if (count == 0) return kDiagonalPasses * pass_cost(work_);
  const double rows = std::min(sample_rows(count, width, with_diagonal), work_.rows_read());
  return with_diagonal * kDiagonalPasses * pass_cost(work_) +
         double(count) * (rows * hessian_row_cost(work_.shape, double(width)) +
                          kDrawCost * work_.rows_read() + factor_cost(double(width)));
}

std::optional<CurvatureRequest> HessianSchedule::upcoming() const {
  if (!due()) return std::nullopt;
  return CurvatureRequest{
      request_.blocks, next_rows(), request_.precise, {}, request_.with_diagonal};
}

CurvatureRequest HessianSchedule::take_request(const Point& point, bool first_only) {
  assert(due());
  request_.rows = next_rows();
  built_at_ = point.theta;
  spent_ += next_cost();
  drift_ = first_only ? 1 : 0;  // a shared block is due as soon as it is worth the price
  steps_ = 0;
  due_ = false;
  if (!first_only) return request_;
  return {{request_.blocks[0]}, sample_rows(1, width(), false), request_.precise};
}

void HessianSchedule::keep() {
  due_ = false;
  drift_ = -kDiagonalDrift;
  steps_ = 0;
}

void HessianSchedule::before_step(const Point& point, double decrease, double inner_cost) {
  const double step = kDriftPerRootDecrease * std::sqrt(decrease / point.value);
  drift_ += step;
  spent_ += step_cost(work_);
  near_ = step < kNearDrift;
  const bool fast = steps_ > 0 && decrease < kFastContraction * last_decrease_;
  last_decrease_ = decrease;
  if (steps_++ == 0) first_decrease_ = decrease;

  const double price = next_cost() / (iteration_cost(work_) + inner_cost);
  if (rows_ == HessianRows::all_at_every_step) {
    due_ = drift_ > kExactDrift || steps_ > kExactSteps;
  } else if (count() == 0) {
    due_ = drift_ > kDiagonalDrift && steps_ >= patience_ * kDiagonalSteps;
    if (due_) patience_ = std::min(kPatienceGrowth * patience_, kMostPatience);
  } else if (drift_ > kDrift * (1 + price * kDriftPerPrice) && steps_ >= price * kStepsPerPrice) {
    due_ = !fast;
  } else if (steps_ >= patience_ * (kSlowSteps + kSlowStepsPerPrice * price) &&
             decrease > first_decrease_ * std::pow(kSlowContraction, steps_ - 1)) {
    due_ = true;
    patience_ *= 2;
    if (sampled() && drift_ < kNoDrift) enlargement_ *= kGrowthIfSlow;
  }
}

void HessianSchedule::after_step(const Point& point, double length) {
  // A step that gains little may still move a few rows far.
  if (rows_ == HessianRows::all_at_every_step && !due())
    due_ = movement(point) > kSafeUnpenalisedMove;
  if (length < kBacktrackedLength) spent_ += kBacktrackingPasses * step_cost(work_);
  if (length > kMisjudgedLength || count() != 1) return;
  // If the Hessian was fresh, its sample has missed rows that matter.
  if (sampled() && steps_ == 1) enlargement_ *= kGrowthIfMisjudged;
  due_ = true;
}

double HessianSchedule::movement(const Point& point) const {
  const Vector change = (point.theta - built_at_.value()).cwiseAbs();
  return (problem_.layout.table(change).array().colwise() * problem_.scaling.max_abs.array())
      .maxCoeff();
}

bool HessianSchedule::renew_if_moved(const Point& point, const Penalty& penalty) {
  bool unpenalised = false;
  for (Index j = 0; j < problem_.layout.columns && !unpenalised; ++j) {
    const Index at = problem_.layout.coordinate(0, j);
    unpenalised = problem_.scaling.scale[j] > 0 && penalty.l2[at] == 0 &&
                  (penalty.smooth() || penalty.l1[at] == 0);
  }
  return due() || (due_ = movement(point) > (unpenalised ? kSafeUnpenalisedMove : kSafeMove));
}

bool HessianSchedule::overspent(double exact_cost) const {
  return spent_ > kNewtonSteps * (exact_cost + step_cost(work_));
}

void HessianSchedule::make_exact(bool lasting) {
  rows_ = HessianRows::all_at_every_step;
  if (lasting) usual_rows_ = rows_;
  request_.precise = true;
  built_at_.reset();
}

void HessianSchedule::renew() {
  if (sampled()) enlargement_ *= kGrowthIfSlow;
  built_at_.reset();
}

bool HessianSchedule::raise_precision() {
  if (request_.precise || count() == 0) return false;
  return due_ = request_.precise = true;
}

bool HessianSchedule::improve() {
  const bool stale = steps_ > 1, enlarge = sampled();
  if (enlarge) enlargement_ *= kGrowthIfFailed;
  return due_ = raise_precision() || stale || enlarge;
}

}  // namespace fastlogit
