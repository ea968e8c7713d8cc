#include "solvers/hessian_schedule.hpp"

#include "solvers/cost_model.hpp"

namespace fastlogit {

void HessianSchedule::choose(std::vector<Indices> blocks) {
  request_.blocks = std::move(blocks);
  due_ = true;
  patience_ = 1;
}

// With m rows for w coordinates, a step leaves about w / m of the gap. Near the minimum, where a
// Hessian lasts, it pays to spend most of a pass on it.
double HessianSchedule::sample_rows(Index count, Index width) const {
  if (rows_ != Rows::sampled || count == 0) return kInfinity;
  const double budget = (near_ ? 0.6 : 0.15) * pass_cost(loss_) / double(count);
  const double least = (count > 1 ? 3 : 8) * double(width) + 200;
  const double rows =
      enlargement_ * std::max(least, budget / hessian_row_cost(loss_, double(width)));
  return rows < 0.7 * double(loss_.shape.rows) ? std::ceil(rows) : kInfinity;
}

double HessianSchedule::cost(Index count, Index width) const {
  if (count == 0) return 1.3 * pass_cost(loss_);
  const auto all = double(loss_.shape.rows);
  const double rows = std::min(sample_rows(count, width), all);
  return double(count) *
         (rows * hessian_row_cost(loss_, double(width)) + 4 * all + factor_cost(double(width)));
}

bool HessianSchedule::sampled() const { return std::isfinite(request_.rows); }

void HessianSchedule::announce() {
  if (!due_) return;
  request_.rows = sample_rows(count(), width());
  loss_.expect(request_);
}

Curvature HessianSchedule::build(const Point& point) {
  request_.rows = sample_rows(count(), width());
  built_at_ = point.theta;
  last_drift_ = std::exchange(drift_, 0);
  steps_ = 0;
  due_ = false;
  return loss_.curvature(request_);
}

void HessianSchedule::before_step(const Point& point, double decrease) {
  // A row's curvature changes by the share that its score moves. Curvatures sum to about 0.3 of the
  // loss, so the decrease says how far the scores are about to move.
  const double step = 2.6 * std::sqrt(decrease / point.value);
  drift_ += step;
  near_ = step < 0.5;
  if (steps_++ == 0) first_decrease_ = decrease;

  const double price = cost(count(), width()) / iteration_cost(loss_);
  if (rows_ == Rows::all_at_every_step) {
    due_ = drift_ > 1e-3 || steps_ > 2;
  } else if (drift_ > 0.15 * std::sqrt(1 + price) && steps_ >= price / 4) {
    due_ = true;
  } else if (steps_ >= patience_ * (4 + 2 * price) &&
             decrease > first_decrease_ * std::pow(0.3, steps_ - 1)) {
    // Slow progress has cost more than a better Hessian would.
    due_ = true;
    patience_ *= 2;
    if (sampled()) enlargement_ *= 2;
  }
  announce();
}

void HessianSchedule::after_step(double length) {
  if (length > 0.25) return;
  // From a fresh Hessian, a step this much too long means that the sample missed rows that matter.
  if (sampled() && steps_ == 1) enlargement_ *= 4;
  if (count() == 1) due_ = true;
}

double HessianSchedule::movement(const Point& point) const {
  const Vector change = (point.theta - built_at_).cwiseAbs();
  const auto by_output = change.reshaped(loss_.width(), loss_.outputs).array();
  return (by_output.colwise() * loss_.scaling.reach.array()).maxCoeff();
}

bool HessianSchedule::renew_if_moved(const Point& point) {
  // The curvature of a few rows can fall unseen by e to the power of their scores' move. The gap
  // would be underrated as much, and the tolerance has room for a factor of 20.
  if (movement(point) > 3) due_ = true;
  return due_;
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
