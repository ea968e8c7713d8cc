#include "family/link.hpp"

#include "simd/elementary.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// Lanes past the end get weight zero.
template <class Count>
FASTLOGIT_INLINE Doubles load_weights(const double* weights, Index at, Count count) {
  static constexpr double kOnes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  return load(weights ? weights + at : kOnes, count);
}

struct Sigmoid {
  Doubles odds, small, large;  // exp(-|z|), sigmoid(-|z|) and sigmoid(|z|)
  FASTLOGIT_INLINE explicit Sigmoid(Doubles z) : odds(exp_nonpositive(negative_abs(z))) {
    large = 1.0 / (1.0 + odds);
    small = odds * large;
  }
};

// The top class is kept out of the sum, so that log1p(others) is accurate when it is nearly sure.
struct Softmax {
  Doubles top, top_class{}, others{};

  // Writes exp(score - top) to `exponentials`, if given.
  template <class Count>
  FASTLOGIT_INLINE Softmax(ScoreBlock scores, Index at, Count count, const ScoreBlock* exponentials)
      : top(load(scores.data + at, count)) {
    for (Index k = 1; k < scores.outputs; ++k) {
      const Doubles z = load(scores.data + k * scores.stride + at, count);
      top_class = z > top ? broadcast(double(k)) : top_class;
      top = max(z, top);
    }
    for (Index k = 0; k < scores.outputs; ++k) {
      const Doubles e = exp_nonpositive(load(scores.data + k * scores.stride + at, count) - top);
      others += top_class == double(k) ? Doubles{} : e;
      if (exponentials) store(exponentials->data + k * exponentials->stride + at, e, count);
    }
  }
};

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
double binomial_loss(ScoreBlock scores, const double* targets, const double* weights,
                     double* packed) {
  // The exponentials come first: two short loops overlap their iterations, and one long one cannot.
  for_vectors(scores.rows, [&](Index at, auto count) {
    store(packed + at, exp_nonpositive(negative_abs(load(scores.data + at, count))), count);
  });
  Doubles linear{};
  LogSum<Weighted> logs;
  for_vectors(scores.rows, [&](Index at, auto count) {
    const Doubles z = load(scores.data + at, count), y = load(targets + at, count);
    const Doubles weight = load_weights(Weighted ? weights : nullptr, at, count);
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

double multinomial_loss(ScoreBlock scores, const double* targets, const double* weights,
                        ScoreBlock packed) {
  Doubles total{};
  for_vectors(scores.rows, [&](Index at, auto count) {
    const Doubles y = load(targets + at, count), weight = load_weights(weights, at, count);
    const Softmax softmax(scores, at, count, &packed);
    const Doubles inverse = 1.0 / (1.0 + softmax.others), rest = softmax.others * inverse;
    Doubles true_score{};
    for (Index k = 0; k < scores.outputs; ++k) {
      double* score = scores.data + k * scores.stride + at;
      double* kept = packed.data + k * packed.stride + at;
      const auto is_true = y == double(k), is_top = softmax.top_class == double(k);
      const Doubles p = load(kept, count) * inverse;
      true_score = is_true ? load(score, count) : true_score;
      store(score, weight * (is_true ? (is_top ? -rest : p - 1.0) : p), count);
      store(kept, is_top ? -rest : p, count);
    }
    total += weight * (log1p_nonnegative(softmax.others) + (softmax.top - true_score));
  });
  return sum(total);
}

void binomial_probabilities(ScoreBlock scores, bool logarithm) {
  for_vectors(scores.rows, [&](Index at, auto count) {
    const Doubles z = load(scores.data + at, count);
    Sigmoid sigmoid(z);
    if (logarithm) {
      sigmoid.large = -log1p_nonnegative(sigmoid.odds);
      sigmoid.small = sigmoid.large + negative_abs(z);
    }
    store(scores.data + at, z > 0.0 ? sigmoid.small : sigmoid.large, count);
    store(scores.data + scores.stride + at, z > 0.0 ? sigmoid.large : sigmoid.small, count);
  });
}

void multinomial_probabilities(ScoreBlock scores, bool logarithm) {
  for_vectors(scores.rows, [&](Index at, auto count) {
    const Softmax softmax(scores, at, count, logarithm ? nullptr : &scores);
    const Doubles norm =
        logarithm ? log1p_nonnegative(softmax.others) : 1.0 / (1.0 + softmax.others);
    for (Index k = 0; k < scores.outputs; ++k) {
      double* cell = scores.data + k * scores.stride + at;
      const Doubles value = load(cell, count);
      store(cell, logarithm ? (value - softmax.top) - norm : value * norm, count);
    }
  });
}

}  // namespace

[[gnu::flatten]] double loss_and_residuals(ScoreBlock scores, const double* targets,
                                           const double* weights, ScoreBlock packed) {
  if (scores.outputs > 1) return multinomial_loss(scores, targets, weights, packed);
  return weights ? binomial_loss<true>(scores, targets, weights, packed.data)
                 : binomial_loss<false>(scores, targets, weights, packed.data);
}

[[gnu::flatten]] void apply_curvature(ScoreBlock moves, const double* weights, ScoreBlock packed) {
  for_vectors(moves.rows, [&](Index at, auto count) {
    const auto move = [&](Index k) { return load(moves.data + k * moves.stride + at, count); };
    const auto kept = [&](Index k) { return load(packed.data + k * packed.stride + at, count); };
    const Doubles weight = load_weights(weights, at, count);
    if (moves.outputs == 1) {
      const Doubles small = -negative_abs(kept(0));
      return store(moves.data + at, weight * small * (1.0 - small) * move(0), count);
    }
    // Moves are taken from the top class's, so that a nearly sure row keeps its digits. That class
    // is packed with a minus sign, even as a zero.
    const auto is_top = [&](Index k) { return (decltype(weight < weight))kept(k) < 0; };
    Doubles top{}, mean{};
    for (Index k = 0; k < moves.outputs; ++k) top = is_top(k) ? move(k) : top;
    for (Index k = 0; k < moves.outputs; ++k) mean += kept(k) * (move(k) - top);
    for (Index k = 0; k < moves.outputs; ++k) {
      const Doubles p = is_top(k) ? 1.0 + kept(k) : kept(k);
      store(moves.data + k * moves.stride + at, weight * p * ((move(k) - top) - mean), count);
    }
  });
}

[[gnu::flatten]] void to_probabilities(ScoreBlock scores, bool logarithm) {
  scores.outputs == 1 ? binomial_probabilities(scores, logarithm)
                      : multinomial_probabilities(scores, logarithm);
}

}  // namespace fastlogit
