#pragma once

#include <cmath>

#include "family/family.hpp"
#include "simd/elementary.hpp"

namespace fastlogit {

// The base of families whose state is each output's probability p. It is packed as p if small and
// as -(1 - p) if large, so that both ends keep their digits.
class PackedProbabilities : public Family {
 public:
  using Family::Family;

  void residuals(ScoreBlock state, Outcomes outcomes, ScoreBlock out) const final {
    for (Index k = 0; k < state.outputs; ++k) {
      for (Index i = 0; i < state.rows; ++i) {
        const double packed = state[k][i], observed = response(outcomes.targets[i], k);
        out[k][i] = outcomes.weight(i) * (packed + (std::signbit(packed) - observed));
      }
    }
  }

  void curvatures(const double* state, Index count, double* out) const final {
    for (Index i = 0; i < count; ++i) out[i] = std::abs(state[i]) * (1 - std::abs(state[i]));
  }

  void couplings(const double* state, Index count, double* out) const final {
    for (Index i = 0; i < count; ++i) out[i] = state[i] + (0.5 - std::copysign(0.5, state[i]));
  }

  double vanishing_curvature(ScoreBlock changes, Outcomes outcomes, ScoreBlock state) const final {
    double total = 0;
    for (Index k = 0; k < state.outputs; ++k) {
      for (Index i = 0; i < state.rows; ++i) {
        const double small = outcomes.weight(i) * std::abs(state[k][i]);
        const double fall = std::signbit(state[k][i]) ? changes[k][i] : -changes[k][i];
        if (fall > small / 2 && small > 0) total += fall * fall / small;
      }
    }
    return total;
  }
};

// Lanes past the end get weight zero.
template <class Count>
FASTLOGIT_INLINE simd::Doubles load_weights(const double* weights, Index at, Count count) {
  static constexpr double kOnes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  return simd::load(weights ? weights + at : kOnes, count);
}

}  // namespace fastlogit
