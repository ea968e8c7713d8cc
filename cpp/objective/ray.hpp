#pragma once

#include "objective/problem.hpp"

namespace fastlogit {

// The loss of a sample of rows along a line. Scores are linear in the length of the step, so a
// point on it costs no product with X.
struct Ray {
  const Problem& problem;
  Matrix scores, moves;  // a column for each output
  Vector targets, weights;

  double slope(double length) const;
};

}  // namespace fastlogit
