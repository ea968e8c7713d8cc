#include "family/packed_probabilities.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// The sum of weight * log1p(x), x <= 1. Without weights it multiplies, and takes one logarithm for
// many rows.
template <bool Weighted>
class LogSum {
 public:
  FASTLOGIT_INLINE void add(Doubles x, Doubles weight) {
    if (Weighted) return void(total_ += weight * log1p_nonnegative(x));
    product_ += weight * x * (1.0 + product_);  // less 1, so that tiny terms keep their digits
    if (++terms_ % kMostTerms == 0) total_ += log1p_nonnegative(std::exchange(product_, Doubles{}));
  }
  FASTLOGIT_INLINE double total() const { return sum(total_ + log1p_nonnegative(product_)); }

 private:
  static constexpr unsigned kMostTerms = 512;  // each at most doubles the product
  Doubles total_{}, product_{};
  unsigned terms_ = 0;
};

template <bool Weighted>
double binomial_loss(ScoreBlock scores, Outcomes outcomes, double* packed) {
  // The exponentials come first: two short loops overlap their iterations, and one long one cannot.
  for_vectors(scores.rows, [&](Index at, auto count) {
    store(packed + at, exp_nonpositive(negative_abs(load(scores.data + at, count))), count);
  });
  Doubles linear{};
  LogSum<Weighted> logs;
  for_vectors(scores.rows, [&](Index at, auto count) {
    const Doubles z = load(scores.data + at, count), y = load(outcomes.targets + at, count);
    const Doubles weight = load_weights(Weighted ? outcomes.weights : nullptr, at, count);
    const Doubles odds = load(packed + at, count), small = odds / (1.0 + odds);
    const auto positive = z > 0.0;
    const Doubles unlikely_share = positive ? 1.0 - y : y;
    const Doubles error = unlikely_share - small;
    logs.add(odds, weight);
    linear -= weight * unlikely_share * negative_abs(z);
    store(scores.data + at, weight * (positive ? error : -error), count);
    store(packed + at, positive ? -small : small, count);
  });
  return logs.total() + sum(linear);
}

class Binomial final : public PackedProbabilities {
 public:
  Binomial()
      : PackedProbabilities({.outputs = 1,
                             .classes = 2,
                             .row_curvature = RowCurvature::scalar,
                             .shift_invariant = false}) {}

  [[gnu::flatten]] double evaluate(ScoreBlock scores, Outcomes outcomes,
                                   ScoreBlock state) const override {
    return outcomes.weights ? binomial_loss<true>(scores, outcomes, state.data)
                            : binomial_loss<false>(scores, outcomes, state.data);
  }

  [[gnu::flatten]] void probabilities(ScoreBlock scores, bool logarithm) const override {
    for_vectors(scores.rows, [&](Index at, auto count) {
      const Doubles z = load(scores.data + at, count), odds = exp_nonpositive(negative_abs(z));
      const Doubles large = logarithm ? -log1p_nonnegative(odds) : 1.0 / (1.0 + odds);
      const Doubles small = logarithm ? large + negative_abs(z) : odds * large;
      store(scores[0] + at, z > 0.0 ? small : large, count);
      store(scores[1] + at, z > 0.0 ? large : small, count);
    });
  }

  double response(double target, Index) const override { return target; }

  [[gnu::flatten]] void apply_curvature(ScoreBlock moves, Outcomes outcomes,
                                        ScoreBlock state) const override {
    for_vectors(moves.rows, [&](Index at, auto count) {
      const Doubles weight = load_weights(outcomes.weights, at, count);
      const Doubles small = -negative_abs(load(state.data + at, count));
      store(moves.data + at, weight * small * (1.0 - small) * load(moves.data + at, count), count);
    });
  }
};

}  // namespace

std::shared_ptr<const Family> binomial_family() { return std::make_shared<Binomial>(); }

}  // namespace fastlogit
