#include "solvers/line_search.hpp"

#include "objective/row_loss.hpp"

namespace fastlogit {
namespace {

// Far from the minimum, a quadratic model misjudges how long a step should be. A sixteenth of the
// rows tells how the slope rises along it, and the slope at its start is exact.
double first_length(const Objective& objective, const Point& from, const Proposal& proposal) {
  constexpr double kFar = 0.01, kLeastRows = 512;
  RowLoss* const loss = objective.loss.in_memory();
  const double rows = objective.loss.share * double(objective.loss.shape.rows);
  if (!proposal.adjustable || proposal.decrease < kFar * from.value || !loss ||
      rows < 8 * kLeastRows) {
    return proposal.length;
  }
  const Ray ray = loss->ray(proposal.direction, std::max(kLeastRows, rows / 16) / rows);
  if (ray.targets.size() == 0) return proposal.length;
  const double bend = loss->pool.sum(loss->size(), [&](Range range) {
    return part(proposal.direction, range).cwiseAbs2().dot(part(objective.penalty.l2, range));
  });
  // The secant method, on the logarithms of the length and the rise.
  const double start = ray.slope(0);
  double length = proposal.length, last = 0, last_rise = 0, power = 1;
  for (int trial = 0; trial < 5 && std::abs(last / length - 1) > 0.05; ++trial) {
    const double rise = ray.slope(length) - start + bend * length;
    if (trial > 0)
      power = std::clamp(std::log(rise / last_rise) / std::log(length / last), 0.2, 2.0);
    last = length, last_rise = rise;
    length = std::min(length * std::pow(-proposal.slope / rise, 1 / power), 8 * proposal.length);
    if (!(rise > 0 && length > 0)) return proposal.length;
  }
  return length;
}

// A step that blows up has run into rows that were saturated, which no Hessian sees. Backtracking
// would stop well short of them, and so would every later step. This finds the minimum before the
// last point evaluated, which was `length` along.
double exact_length(const Objective& objective, const Point& from, const Proposal& proposal,
                    double length) {
  const Vector& direction = proposal.direction;
  const Ray ray = objective.loss.in_memory()->ray(direction, 1);
  const Vector l2_change = objective.penalty.l2.cwiseProduct(direction);
  const double start = l2_change.dot(from.theta), bend = l2_change.dot(direction);
  const auto slope = [&](double at) {
    const double smooth = ray.slope(at - length) + start + at * bend;
    if (objective.penalty.smooth()) return smooth;
    return smooth + objective.penalty.l1.dot(
                        (from.theta + at * direction).cwiseSign().cwiseProduct(direction));
  };
  double low = length / 4, at_low = slope(low);
  for (int cut = 0; cut < 20 && !(at_low < 0); ++cut) at_low = slope(low /= 4);
  // An extreme row is a wall. Unless the search ends right at it, where the slope has risen, the
  // next Hessian misses it again.
  double high = 4 * low;
  for (int halving = 0; halving < 40 && (halving < 3 || at_low < 0.3 * proposal.slope); ++halving) {
    const double middle = (low + high) / 2, there = slope(middle);
    there < 0 ? (low = middle, at_low = there) : high = middle;
  }
  return low;
}

// Between nearly equal columns, a Hessian's rounding errors outweigh its curvature, and even
// Newton's step falls far short. The slope at its end tells how far.
double extended_length(const Objective& objective, const Point& from, const Proposal& proposal,
                       double length, Point& to) {
  const double left = dot(to.gradient, proposal.direction, objective.loss.pool) / proposal.slope;
  if (!(left > 0.9)) return length;
  const double longer = length / std::max(1 - left, 0.01);
  Point further;
  objective.step(from.theta, proposal.direction, longer, further.theta);
  objective.evaluate(further);
  if (further.value < to.value) return std::swap(to, further), longer;
  objective.evaluate(to);
  return length;
}

}  // namespace

double line_search(const Objective& objective, const Point& from, const Proposal& proposal,
                   bool may_sample, Point& to) {
  // The shares of the linear gain that will do. A first guess that gains little has overshot, and
  // may have left rows saturated on the wrong side, where Newton's method is slow to recover them.
  constexpr double kSufficient = 1e-4, kSufficientAtFirst = 0.1;
  ThreadPool& pool = objective.loss.pool;
  // A ray through all rows holds two numbers for each score.
  const bool can_trace = proposal.traceable && objective.loss.in_memory() &&
                         objective.loss.shape.rows * objective.loss.outputs <= 1 << 24;
  double length = may_sample ? first_length(objective, from, proposal) : proposal.length;
  for (int attempt = 0; attempt < 25 && proposal.slope < 0; ++attempt) {
    objective.step(from.theta, proposal.direction, length, to.theta);
    if (to.theta == from.theta) break;
    objective.evaluate(to);
    double change = to.value - from.value;
    if (const double noise = objective.loss.noise * from.value; std::abs(change) <= noise) {
      // Slopes keep their digits where values do not, and the trapezoid rule is exact enough here.
      const Vector step = to.theta - from.theta;
      const double integral = (dot(from.gradient, step, pool) + dot(to.gradient, step, pool)) / 2 +
                              objective.penalty.l1_change(from.theta, to.theta);
      if (std::abs(integral) <= 2 * noise) to.value = from.value + (change = integral);
    }
    const double linear = length * proposal.slope;
    const bool far = attempt == 0 && -linear > 0.01 * from.value;
    if (change <= (far ? kSufficientAtFirst : kSufficient) * linear) {
      const bool extensible = attempt == 0 && proposal.exact && objective.penalty.smooth() &&
                              -change > objective.loss.noise * from.value;
      return extensible ? extended_length(objective, from, proposal, length, to) : length;
    }
    const double parabola_minimum = -linear / (2 * (change - linear));
    if (attempt == 0 && can_trace && (parabola_minimum < 0.2 || -linear > 0.5 * from.value)) {
      length = exact_length(objective, from, proposal, length);
      continue;
    }
    length *= std::isfinite(change) ? std::clamp(parabola_minimum, 0.02, 0.5) : 0.02;
  }
  return 0;
}

}  // namespace fastlogit
