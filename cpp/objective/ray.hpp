#pragma once

#include "kernels/algebra.hpp"

namespace fastlogit {

// The loss of a sample of rows along a line. Scores are linear in the length of the step, so a
// point on it costs no product with X.
struct Ray {
  Table scores, moves;  // a column for each output
  Vector targets, weights;
  Team& team;

  double slope(double length) const;
};

}  // namespace fastlogit
