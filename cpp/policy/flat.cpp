#include "policy/flat.hpp"

namespace fastlogit {
namespace {

// A penalty is weak if it adds less than this share to a coordinate's curvature.
constexpr double kWeakShare = 1e-11;
// A pinned coordinate whose gradient is within this share of the objective of moving it is kept,
// since the last steps of the other coordinates can change its gradient by as much.
constexpr double kDoubtfulGradient = 1e-3;

// Each step takes a few dense factors, and each change of face costs the square of the size.
constexpr Index kLargestSearch = 2048;
constexpr double kFreeSearchCost = 10 * kNegligibleCost;
constexpr double kWeakSaving = 5;
constexpr double kUnpenalisedShare = 0.25;

// The loss's curvature along a standardised column is at most about the objective's value. An L1
// term keeps a coefficient within value / l1, as a curvature of l1^2 / value would.
bool is_weak(const Penalty& penalty, Index at, double value) {
  const double l1 = penalty.smooth() ? 0 : penalty.l1[at];
  return penalty.l2[at] + l1 * (l1 / value) < kWeakShare * value;
}

bool may_move(const Penalty& penalty, const Point& point, Index at) {
  return penalty.smooth() || !penalty.pins(at, point.theta[at]) ||
         penalty.violation(at, point.theta[at], point.gradient[at]) >
             -kDoubtfulGradient * point.value;
}

}  // namespace

bool is_flat_search_due(Index steps, Index searched_at, bool singular) {
  constexpr Index kFirstIfSingular = 16;
  return steps >= std::max(2 * searched_at, singular ? kFirstIfSingular : kStalledSteps);
}

FlatSearch choose_flat_search(const Loss& loss, const Penalty& penalty, const Point& point,
                              bool singular) {
  const Problem& problem = loss.problem;
  const ParameterLayout layout = problem.layout;
  Indices moving, weak;
  Index weak_coefficients = 0;
  bool unpenalised = false;
  for (Index k = 0; k < layout.outputs; ++k) {
    for (Index column = 0; column < layout.width(); ++column) {
      const Index at = layout.coordinate(k, column);
      if (problem.scaling.scale[column] == 0 || !may_move(penalty, point, at)) continue;
      moving.push_back(at);
      if (!is_weak(penalty, at, point.value)) continue;
      weak.push_back(at);
      if (column == layout.columns) continue;
      ++weak_coefficients;
      unpenalised =
          unpenalised || (penalty.l2[at] == 0 && (penalty.smooth() || penalty.l1[at] == 0));
    }
  }
  // Along a flat direction, large moves of at least two weakly penalised coefficients cancel.
  if (weak_coefficients < 2) return {};

  // A flat direction lies among the weak coordinates, so on suspicion alone only those are
  // searched, unless all cost next to nothing. That may cost as much as the fit has so far. Without
  // a penalty every coordinate is weak, and such a search would double the time of ordinary fits.
  const Workload work = Workload::of(loss);
  const double share = unpenalised ? kUnpenalisedShare : 1;
  const double budget = kFreeSearchCost + share * problem.passes * step_cost(work);
  const auto costs_at_most = [&](const Indices& chosen, double most) {
    return std::ssize(chosen) <= kLargestSearch &&
           (singular || exact_newton_cost(work, std::ssize(chosen)) <= most);
  };
  if (costs_at_most(moving, weak.size() == moving.size() ? budget : kNegligibleCost)) {
    const double saving = exact_newton_cost(work, std::ssize(moving)) /
                          std::max(exact_newton_cost(work, std::ssize(weak)), kNegligibleCost);
    return {std::move(moving), true, unpenalised,
            saving > kWeakSaving ? std::move(weak) : Indices()};
  }
  if (costs_at_most(weak, budget)) return {std::move(weak), false, unpenalised};
  return {};
}

}  // namespace fastlogit
