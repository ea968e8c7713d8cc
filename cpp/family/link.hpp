// From the scores of a block of rows to probabilities, losses and residuals.
// One output is the binomial model; several are the multinomial.
#pragma once

#include <cmath>

#include "runtime/index.hpp"

namespace fastlogit {

// Output k of row i is at data[k * stride + i].
struct ScoreBlock {
  double* data;
  Index rows, outputs, stride;
};

// A probability p is packed as p if small and as -(1 - p) if large, so both ends keep their digits.
inline double unpack_probability(double packed) {
  return std::signbit(packed) ? 1 + packed : packed;
}
inline double unpack_variance(double packed) { return std::abs(packed) * (1 - std::abs(packed)); }

// Returns the weighted log loss, replaces scores with its derivatives, and fills `packed`, of the
// same shape. Targets are shares in [0, 1] or class numbers; null weights are ones.
double loss_and_residuals(ScoreBlock scores, const double* targets, const double* weights,
                          ScoreBlock packed);

// Replaces moves of the scores with the first-order change that they make in the residuals.
void apply_curvature(ScoreBlock moves, const double* weights, ScoreBlock packed);

// Replaces scores with probabilities or their logarithms. One output becomes two, so the block
// needs room for them.
void to_probabilities(ScoreBlock scores, bool logarithm);

}  // namespace fastlogit
