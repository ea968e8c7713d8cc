#pragma once

#include "family/family.hpp"

namespace fastlogit {

// Returns the loss of binomial rows, replaces their scores with its derivatives, and writes their
// weighted curvatures.
inline double binomial_rows(double* scores, Outcomes outcomes, Index count, double* curvatures) {
  static const auto binomial = binomial_family();
  const double loss =
      binomial->evaluate({scores, count, 1, count}, outcomes, {curvatures, count, 1, count});
  binomial->curvatures(curvatures, count, curvatures);
  for (Index i = 0; outcomes.weights && i < count; ++i) curvatures[i] *= outcomes.weights[i];
  return loss;
}

}  // namespace fastlogit
