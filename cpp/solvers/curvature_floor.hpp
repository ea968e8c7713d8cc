#pragma once

#include <cmath>

namespace fastlogit {

// The share of a coordinate's own curvature that is added to a model that has no ridge. Without it,
// rounding errors make long steps along flat directions look like gains.
inline constexpr double kLeastCurvature = 1e-13;

// Where rows are saturated the curvature vanishes, and a Newton step would be astronomical. With
// this as its least curvature, a coordinate moves no score by more than 10, or than ten times what
// it adds to that score now.
inline double curvature_floor(double slope, double theta, double max_abs) {
  constexpr double kLongestMove = 10;
  return slope * max_abs / (kLongestMove + kLongestMove * std::abs(theta) * max_abs);
}

}  // namespace fastlogit
