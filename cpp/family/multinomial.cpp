#include "family/packed_probabilities.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// The top class is kept out of the sum, so that log1p(others) is accurate when it is nearly sure.
struct Softmax {
  Doubles top, top_class{}, others{};

  // Writes exp(score - top) to `exponentials`, if given.
  template <class Count>
  FASTLOGIT_INLINE Softmax(ScoreBlock scores, Index at, Count count, const ScoreBlock* exponentials)
      : top(load(scores.data + at, count)) {
    for (Index k = 1; k < scores.outputs; ++k) {
      const Doubles z = load(scores[k] + at, count);
      top_class = z > top ? broadcast(double(k)) : top_class;
      top = max(z, top);
    }
    for (Index k = 0; k < scores.outputs; ++k) {
      const Doubles e = exp_nonpositive(load(scores[k] + at, count) - top);
      others += top_class == double(k) ? Doubles{} : e;
      if (exponentials) store((*exponentials)[k] + at, e, count);
    }
  }
};

class Multinomial final : public PackedProbabilities {
 public:
  explicit Multinomial(Index classes)
      : PackedProbabilities({.outputs = classes,
                             .classes = classes,
                             .row_curvature = RowCurvature::diagonal_less_outer,
                             .shift_invariant = true}) {}

  [[gnu::flatten]] double evaluate(ScoreBlock scores, Outcomes outcomes,
                                   ScoreBlock state) const override {
    Doubles total{};
    for_vectors(scores.rows, [&](Index at, auto count) {
      const Doubles y = load(outcomes.targets + at, count);
      const Doubles weight = load_weights(outcomes.weights, at, count);
      const Softmax softmax(scores, at, count, &state);
      const Doubles inverse = 1.0 / (1.0 + softmax.others), rest = softmax.others * inverse;
      Doubles true_score{};
      for (Index k = 0; k < scores.outputs; ++k) {
        double *const score = scores[k] + at, *const packed = state[k] + at;
        const auto is_true = y == double(k), is_top = softmax.top_class == double(k);
        const Doubles p = load(packed, count) * inverse;
        true_score = is_true ? load(score, count) : true_score;
        store(score, weight * (is_true ? (is_top ? -rest : p - 1.0) : p), count);
        store(packed, is_top ? -rest : p, count);
      }
      total += weight * (log1p_nonnegative(softmax.others) + (softmax.top - true_score));
    });
    return sum(total);
  }

  [[gnu::flatten]] void probabilities(ScoreBlock scores, bool logarithm) const override {
    for_vectors(scores.rows, [&](Index at, auto count) {
      const Softmax softmax(scores, at, count, logarithm ? nullptr : &scores);
      const Doubles norm =
          logarithm ? log1p_nonnegative(softmax.others) : 1.0 / (1.0 + softmax.others);
      for (Index k = 0; k < scores.outputs; ++k) {
        const Doubles value = load(scores[k] + at, count);
        store(scores[k] + at, logarithm ? (value - softmax.top) - norm : value * norm, count);
      }
    });
  }

  double response(double target, Index output) const override { return target == double(output); }

  [[gnu::flatten]] void apply_curvature(ScoreBlock moves, Outcomes outcomes,
                                        ScoreBlock state) const override {
    for_vectors(moves.rows, [&](Index at, auto count) {
      const auto move = [&](Index k) { return load(moves[k] + at, count); };
      const auto packed = [&](Index k) { return load(state[k] + at, count); };
      const Doubles weight = load_weights(outcomes.weights, at, count);
      // Moves are taken from the top class's, so that a nearly sure row keeps its digits. That
      // class is packed with a minus sign, even as a zero.
      const auto is_top = [&](Index k) { return (decltype(weight < weight))packed(k) < 0; };
      Doubles top{}, mean{};
      for (Index k = 0; k < moves.outputs; ++k) top = is_top(k) ? move(k) : top;
      for (Index k = 0; k < moves.outputs; ++k) mean += packed(k) * (move(k) - top);
      for (Index k = 0; k < moves.outputs; ++k) {
        const Doubles p = is_top(k) ? 1.0 + packed(k) : packed(k);
        store(moves[k] + at, weight * p * ((move(k) - top) - mean), count);
      }
    });
  }
};

}  // namespace

std::shared_ptr<const Family> multinomial_family(Index classes) {
  return std::make_shared<Multinomial>(classes);
}

}  // namespace fastlogit
