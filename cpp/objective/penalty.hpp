#pragma once

#include "linalg/algebra.hpp"

namespace fastlogit {

// The sum of l1 |theta| + l2 theta^2 / 2, with theta held between the bounds. Each vector has an
// entry per coordinate. A smooth penalty has only l2, and the others are empty.
struct Penalty {
  Vector l2, l1, lower, upper;

  bool smooth() const { return l1.size() == 0; }
  Penalty times(double strength) const { return {l2 * strength, l1 * strength, lower, upper}; }

  template <class Coordinates>
  Penalty on(const Coordinates& chosen) const {
    return {l2(chosen), l1(chosen), lower(chosen), upper(chosen)};
  }

  // At a kink or a bound, where a coordinate stays until its gradient is steep enough.
  bool pins(Index at, double theta) const {
    return (theta == 0 && l1[at] > 0) || theta <= lower[at] || theta >= upper[at];
  }

  // The steepest descent open to a coordinate. The KKT conditions say that it is at most zero.
  double violation(Index at, double theta, double gradient) const {
    const double up = theta < upper[at] ? -gradient - (theta >= 0 ? l1[at] : -l1[at]) : -kInfinity;
    const double down = theta > lower[at] ? gradient + (theta > 0 ? l1[at] : -l1[at]) : -kInfinity;
    return std::max(up, down);
  }

  // Term by term, so that a small change keeps its digits.
  template <class To>
  double l1_change(const Vector& from, const To& to) const {
    return smooth() ? 0 : l1.dot(to.cwiseAbs() - from.cwiseAbs());
  }
};

}  // namespace fastlogit
