#include "solvers/line_search.hpp"

namespace fastlogit {

double line_search(const Objective& objective, const Point& from, const Proposal& proposal,
                   Point& to) {
  constexpr double kSufficient = 1e-4;
  Team& team = objective.loss.team;
  double length = proposal.length;
  for (int attempt = 0; attempt < 25 && proposal.slope < 0; ++attempt) {
    objective.step(from.theta, proposal.direction, length, to.theta);
    if (to.theta == from.theta) break;
    objective.evaluate(to);
    double change = to.value - from.value;
    if (const double noise = objective.loss.noise * from.value; std::abs(change) <= noise) {
      // Slopes keep their digits where values do not, and the trapezoid rule is exact enough here.
      const Vector step = to.theta - from.theta;
      const double integral = (dot(from.gradient, step, team) + dot(to.gradient, step, team)) / 2 +
                              objective.penalty.l1_change(from.theta, to.theta);
      if (std::abs(integral) <= 2 * noise) to.value = from.value + (change = integral);
    }
    const double linear = length * proposal.slope;
    if (change <= kSufficient * linear) return length;
    const double parabola_minimum = -linear / (2 * (change - linear));
    length *= std::isfinite(change) ? std::clamp(parabola_minimum, 0.02, 0.5) : 0.02;
  }
  return 0;
}

}  // namespace fastlogit
