#include "solvers/proximal/working_set.hpp"

namespace fastlogit {

KktCheck::KktCheck(const Problem& problem, const Penalty& penalty, const Point& point,
                   double margin, double error) {
  for (Index k = 0; k < problem.layout.outputs; ++k) {
    for (Index column = 0; column < problem.layout.width(); ++column) {
      const Index at = problem.layout.coordinate(k, column);
      const double doubt = error * problem.scaling.max_abs[column];
      // Most are far from moving, whatever their bounds.
      const bool far = std::abs(point.gradient[at]) + doubt < (1 - margin) * penalty.l1[at];
      if ((far && point.theta[at] == 0) || problem.scaling.scale[column] == 0) continue;
      if (!penalty.pins(at, point.theta[at])) {
        free_.push_back(at);
        continue;
      }
      const double violation = penalty.violation(at, point.theta[at], point.gradient[at]) + doubt;
      if (violation > -margin * penalty.l1[at]) candidates_.emplace_back(-violation, at);
      violators_ += violation > 0;
    }
  }
}

Indices KktCheck::working_set(Index extra) {
  const auto end = candidates_.begin() + std::min(extra, std::ssize(candidates_));
  std::nth_element(candidates_.begin(), end, candidates_.end());
  Indices chosen = free_;
  for (auto candidate = candidates_.begin(); candidate != end; ++candidate)
    chosen.push_back(candidate->second);
  std::sort(chosen.begin() + free(), chosen.end());
  std::inplace_merge(chosen.begin(), chosen.begin() + free(), chosen.end());
  return chosen;
}

}  // namespace fastlogit
