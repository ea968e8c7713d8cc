#include "policy/hessian_schedule.hpp"

#include "policy/cost_model.hpp"

namespace fastlogit {

void HessianSchedule::restart() {
  rows_ = usual_rows_;
  spent_ = 0;
}

void HessianSchedule::choose(std::vector<Indices> blocks) {
  request_.blocks = std::move(blocks);
  built_at_.reset();
  patience_ = 1;
}

// With m rows for w coordinates, a step leaves about w / m of the gap. Near the minimum, where a
// Hessian lasts, it pays to spend most of a pass on it.
double HessianSchedule::sample_rows(Index count, Index width) const {
  if (rows_ != Rows::sampled || count == 0) return kInfinity;
  const double budget = (near_ ? 0.5 : 0.15) * pass_cost(loss_) / double(count);
  // Blocks leave out the coupling of classes anyway, so they need less. Fewer rows than these
  // underrate enough directions to cost more passes than they save.
  const double per_coordinate = count > 1 ? (near_ ? 3 : 2) : (near_ ? 10 : 8);
  const double least = per_coordinate * double(width) + 200;
  const double rows =
      enlargement_ * std::max(least, budget / hessian_row_cost(loss_, double(width)));
  return rows < 0.7 * loss_.share * double(loss_.shape.rows) ? std::ceil(rows) : kInfinity;
}

double HessianSchedule::cost(Index count, Index width) const {
  if (count == 0) return 1.3 * pass_cost(loss_);
  const double all = loss_.share * double(loss_.shape.rows);
  const double rows = std::min(sample_rows(count, width), all);
  return double(count) *
         (rows * hessian_row_cost(loss_, double(width)) + 4 * all + factor_cost(double(width)));
}

bool HessianSchedule::sampled() const { return std::isfinite(request_.rows); }

void HessianSchedule::announce() {
  if (!due()) return;
  request_.rows = sample_rows(count(), width());
  loss_.expect(request_);
}

Curvature HessianSchedule::build(const Point& point, bool first_only) {
  request_.rows = sample_rows(count(), width());
  built_at_ = point.theta;
  spent_ += cost(count(), width());
  drift_ = 0;
  steps_ = 0;
  due_ = false;
  if (!first_only) return loss_.curvature(request_);
  drift_ = 1;  // it is due as soon as it is worth the price
  return loss_.curvature({{request_.blocks[0]}, request_.rows, request_.precise});
}

void HessianSchedule::before_step(const Point& point, double decrease, double inner_cost) {
  // A row's curvature changes by the share that its score moves. Curvatures sum to about 0.3 of the
  // loss, so the decrease says how far the scores are about to move.
  const double step = 2.6 * std::sqrt(decrease / point.value);
  drift_ += step;
  spent_ += step_cost(loss_);
  near_ = step < 0.5;
  const bool fast = steps_ > 0 && decrease < 0.03 * last_decrease_;
  last_decrease_ = decrease;
  if (steps_++ == 0) first_decrease_ = decrease;

  const double price = cost(count(), width()) / (iteration_cost(loss_) + inner_cost);
  if (rows_ == Rows::all_at_every_step) {
    due_ = drift_ > 1e-3 || steps_ > 2;
  } else if (count() == 0) {
    // The diagonal is only a rough guide, so it is renewed less and less often.
    due_ = drift_ > 0.5 && steps_ >= patience_ * 2;
    if (due_) patience_ = std::min(1.5 * patience_, 8.0);
  } else if (drift_ > 0.15 * (1 + price * 0.3) && steps_ >= price * 0.4) {
    // The dearer a Hessian, the further it may drift. One that still works well is kept.
    due_ = !fast;
  } else if (steps_ >= patience_ * (4 + 2 * price) &&
             decrease > first_decrease_ * std::pow(0.3, steps_ - 1)) {
    // Slow progress has cost more than a better Hessian would.
    due_ = true;
    patience_ *= 2;
    if (sampled() && drift_ < 0.1) enlargement_ *= 2;
  }
  announce();
}

void HessianSchedule::after_step(const Point& point, double length) {
  // A step that gains little may still move a few rows far.
  if (rows_ == Rows::all_at_every_step && !due()) due_ = movement(point) > 0.3;
  if (length < 0.5) spent_ += 2 * step_cost(loss_);
  if (length > 0.25 || count() != 1) return;
  // From a fresh Hessian, a step this much too long means that the sample missed rows that matter.
  if (sampled() && steps_ == 1) enlargement_ *= 4;
  due_ = true;
}

double HessianSchedule::movement(const Point& point) const {
  const Vector change = (point.theta - *built_at_).cwiseAbs();
  const auto by_output = change.reshaped(loss_.width(), loss_.outputs).array();
  return (by_output.colwise() * loss_.scaling.max_abs.array()).maxCoeff();
}

bool HessianSchedule::renew_if_moved(const Point& point, const Penalty& penalty) {
  // The curvature of a few rows can fall unseen by e to the power of their scores' move. The gap
  // would be underrated as much, and the tolerance has room for a factor of 20. Where a column has
  // no penalty, those rows may be separated, which only their present curvature shows.
  bool unpenalised = false;
  for (Index j = 0; j < loss_.shape.columns && !unpenalised; ++j) {
    unpenalised = loss_.scaling.scale[j] > 0 && penalty.l2[j] == 0 &&
                  (penalty.smooth() || penalty.l1[j] == 0);
  }
  return due() || (due_ = movement(point) > (unpenalised ? 0.3 : 3));
}

bool HessianSchedule::overspent(double exact_cost) const {
  // Newton's method needs at least about as many steps, so the two together cost at most about
  // twice what it would have alone.
  constexpr double kNewtonSteps = 5;
  return spent_ > kNewtonSteps * (exact_cost + step_cost(loss_));
}

void HessianSchedule::make_exact(bool lasting) {
  rows_ = Rows::all_at_every_step;
  if (lasting) usual_rows_ = rows_;
  request_.precise = true;
  built_at_.reset();
}

void HessianSchedule::renew() {
  if (sampled()) enlargement_ *= 2;
  built_at_.reset();
}

bool HessianSchedule::raise_precision() {
  if (request_.precise || count() == 0) return false;
  return due_ = request_.precise = true;
}

bool HessianSchedule::improve() {
  const bool stale = steps_ > 1, enlarge = sampled();
  if (enlarge) enlargement_ *= 8;
  return due_ = raise_precision() || stale || enlarge;
}

}  // namespace fastlogit
