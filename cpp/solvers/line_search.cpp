#include "solvers/line_search.hpp"

#include <limits>

#include "policy/steps.hpp"

namespace fastlogit {
namespace {

// A sample of rows tells how the slope rises along the step, and the slope at its start is exact.
double sampled_length(const Objective& objective, const Point& from, const Proposal& proposal,
                      const Strategy& forced) {
  constexpr int kMostTrials = 5;
  constexpr double kSettled = 0.05, kLongest = 8;          // of the length, and of the proposal's
  constexpr double kLowestPower = 0.2, kHighestPower = 2;  // of the length, that the rise follows
  const double share =
      step_sample_share(Workload::of(objective.loss), proposal.decrease / from.value, forced);
  const auto ray =
      share > 0 ? objective.loss.ray(from.theta, proposal.direction, share) : std::optional<Ray>();
  if (!ray) return proposal.length;
  const double bend = objective.problem().pool.sum(from.theta.size(), [&](Range range) {
    return part(proposal.direction, range).cwiseAbs2().dot(part(objective.penalty.l2, range));
  });
  // The secant method, on the logarithms of the length and the rise.
  const double start = ray->slope(0);
  double length = proposal.length, last = 0, last_rise = 0, power = 1;
  for (int trial = 0; trial < kMostTrials && std::abs(last / length - 1) > kSettled; ++trial) {
    const double rise = ray->slope(length) - start + bend * length;
    if (trial > 0) {
      power = std::clamp(std::log(rise / last_rise) / std::log(length / last), kLowestPower,
                         kHighestPower);
    }
    last = length, last_rise = rise;
    length =
        std::min(length * std::pow(-proposal.slope / rise, 1 / power), kLongest * proposal.length);
    if (!(rise > 0 && length > 0)) return proposal.length;
  }
  return length;
}

using LossSlope = std::function<double(double length)>;

// The loss's slope along a step that reached `to` at this length: from stored scores where they fit
// the memory, or else by a pass for each length once the fit crawls. Empty if neither is on offer.
LossSlope trace(const Objective& objective, const Point& from, const Point& to, double length,
                const Vector& direction, const StepRecord& record) {
  if (can_trace_all_rows(Workload::of(objective.loss))) {
    auto ray = objective.loss.ray(to.theta, direction, 1);
    if (!ray) return {};
    return [ray = std::move(*ray), length](double at) { return ray.slope(at - length); };
  }
  if (!record.crawls()) return {};
  return [&](double at) {
    return objective.loss.evaluate(from.theta + at * direction, {}).gradient.dot(direction);
  };
}

// A step that blows up has run into rows that were saturated, which no Hessian sees. Backtracking
// would stop well short of them, and so would every later step. This finds the minimum before
// `length`, given the loss's slope at any length.
double exact_length(const Objective& objective, const Point& from, const Proposal& proposal,
                    const LossSlope& loss_slope, double length) {
  constexpr int kMostCuts = 20, kFewestHalvings = 3, kMostHalvings = 40;
  constexpr double kRisenSlope = 0.3;  // of that at the start
  const Vector& direction = proposal.direction;
  const Vector l2_change = objective.penalty.l2.cwiseProduct(direction);
  const double start = l2_change.dot(from.theta), bend = l2_change.dot(direction);
  const auto slope = [&](double at) {
    const double smooth = loss_slope(at) + start + at * bend;
    if (objective.penalty.smooth()) return smooth;
    return smooth + objective.penalty.l1.dot(
                        (from.theta + at * direction).cwiseSign().cwiseProduct(direction));
  };
  double low = length / 4, at_low = slope(low);
  for (int cut = 0; cut < kMostCuts && !(at_low < 0); ++cut) at_low = slope(low /= 4);
  // An extreme row is a wall. Unless the search ends right at it, where the slope has risen, the
  // next Hessian misses it again.
  double high = 4 * low;
  for (int halving = 0; halving < kMostHalvings &&
                        (halving < kFewestHalvings || at_low < kRisenSlope * proposal.slope);
       ++halving) {
    const double middle = (low + high) / 2, there = slope(middle);
    there < 0 ? (low = middle, at_low = there) : high = middle;
  }
  return low;
}

// Between nearly equal columns, a Hessian's rounding errors outweigh its curvature, and even
// Newton's step falls far short. The slope at its end tells how far.
double extended_length(const Objective& objective, const Point& from, const Proposal& proposal,
                       double length, double longest, Point& to) {
  constexpr double kHardlyRisen = 0.9, kLeastRise = 0.01;  // shares of the slope at the start
  const double left =
      dot(to.gradient, proposal.direction, objective.problem().pool) / proposal.slope;
  if (!(left > kHardlyRisen)) return length;
  const double longer = std::min(length / std::max(1 - left, kLeastRise), longest);
  Point further;
  objective.step(from.theta, proposal.direction, longer, further.theta);
  objective.evaluate(further);
  if (!(further.value < to.value)) return length;
  to = std::move(further);
  return longer;
}

// Slopes keep their digits where values do not, and the trapezoid rule is exact enough there. It
// sets the new point's value to match.
double objective_change(const Objective& objective, const Point& from, double noise, Point& to) {
  const double change = to.value - from.value;
  if (!(std::abs(change) <= noise)) return change;
  ThreadPool& pool = objective.problem().pool;
  const Vector step = to.theta - from.theta;
  const double integral = (dot(from.gradient, step, pool) + dot(to.gradient, step, pool)) / 2 +
                          objective.penalty.l1_change(from.theta, to.theta);
  if (!(std::abs(integral) <= 2 * noise)) return change;
  to.value = from.value + integral;
  return integral;
}

// The longest step that leaves the scores their digits, if it has next to nothing to gain.
//
// Separated rows leave directions without curvature, along which rounding errors pass for slopes.
// In the caller's units, a coefficient theta_j of a column that lies d_j from zero adds a term
// theta_j d_j to each score, which the intercept cancels. The objective of n rows then errs by a
// share of about epsilon sum_j |theta_j| d_j / sqrt(n). Only coefficients without a penalty can go
// that far.
double length_within_rounding(const Objective& objective, const Point& from,
                              const Proposal& proposal) {
  constexpr double kSmallGain = 1e-8, kLargestError = 1e-9;  // of the objective
  // Terms that have reached that error may grow by this share. If steps with real gains have made
  // them many times larger, the problem needs them, and cutting would only make the fit crawl.
  constexpr double kGrowth = 0.01, kNeeded = 10;
  const Problem& problem = objective.problem();
  const Vector& distance = problem.scaling.distance;
  if (proposal.decrease > kSmallGain * from.value || distance.size() == 0) return kInfinity;
  const Penalty& penalty = objective.penalty;
  double terms = 0, added = 0;
  for (Index k = 0; k < problem.layout.outputs; ++k) {
    for (Index j = 0; j < problem.layout.columns; ++j) {
      const Index at = problem.layout.coordinate(k, j);
      if (penalty.l2[at] > 0 || (!penalty.smooth() && penalty.l1[at] > 0)) continue;
      terms += std::abs(from.theta[at]) * distance[j];
      added += std::abs(proposal.direction[at]) * distance[j];
    }
  }
  const double most = kLargestError * std::sqrt(double(problem.shape.rows)) /
                      std::numeric_limits<double>::epsilon();
  if (added == 0 || terms > kNeeded * most) return kInfinity;
  return std::max(most - terms, kGrowth * terms) / added;
}

}  // namespace

double line_search(const Objective& objective, const Point& from, const Proposal& proposal,
                   const Method& method, const Strategy& forced, Point& to) {
  // The shares of the linear gain that will do. A first guess that gains little has overshot, and
  // may have left rows saturated on the wrong side, where Newton's method is slow to recover them.
  constexpr double kSufficient = 1e-4, kSufficientAtFirst = 0.1;
  constexpr int kMostAttempts = 25;
  constexpr double kDeepestCut = 0.02, kMildestCut = 0.5;
  // A first step has blown up if it must be cut to this share, or promised this much of the value.
  constexpr double kBlownUpCut = 0.2, kBlownUpGain = 0.5;

  const double noise = std::max(objective.loss.noise() * from.value, proposal.cancellation);
  double length =
      proposal.adjustable && !method.record.erratic()
          ? std::min(sampled_length(objective, from, proposal, forced), proposal.longest)
          : proposal.length;
  const double longest = length_within_rounding(objective, from, proposal);
  length = std::min(length, longest);
  for (int attempt = 0; attempt < kMostAttempts && proposal.slope < 0; ++attempt) {
    const bool first = attempt == 0;
    objective.step(from.theta, proposal.direction, length, to.theta);
    if (to.theta == from.theta) break;
    objective.evaluate(to, first ? method.expected() : std::nullopt);
    const double change = objective_change(objective, from, noise, to),
                 linear = length * proposal.slope;
    const bool far = first && -linear > kFarGain * from.value;
    // Slopes cannot confirm a gain below the square of the scores' errors. Such a step may still
    // move an extreme row out of the way, so it is taken unless it does harm.
    const double unseen = proposal.cancellation * proposal.cancellation;
    if (change <= (far ? kSufficientAtFirst : kSufficient) * linear + unseen) {
      const bool extensible =
          first && proposal.exact && objective.penalty.smooth() && -change > noise;
      return extensible ? extended_length(objective, from, proposal, length, longest, to) : length;
    }
    const double parabola_minimum = -linear / (2 * (change - linear));
    const bool blown_up = parabola_minimum < kBlownUpCut || -linear > kBlownUpGain * from.value;
    if (first && blown_up && proposal.traceable) {
      if (const auto slope =
              trace(objective, from, to, length, proposal.direction, method.record)) {
        length = exact_length(objective, from, proposal, slope, length);
        continue;
      }
    }
    length *= std::isfinite(change) ? std::clamp(parabola_minimum, kDeepestCut, kMildestCut)
                                    : kDeepestCut;
  }
  return 0;
}

}  // namespace fastlogit
