#include "objective/structured/binomial_rows.hpp"
#include "objective/structured/effects_system.hpp"
#include "objective/structured/structure.hpp"

namespace fastlogit {
namespace {

Index count_levels(std::span<const Factor> factors) {
  Index count = 0;
  for (const Factor& factor : factors) count += factor.levels;
  return count;
}

// The effects lie one factor after another. The state is each row's weighted curvature.
class FixedEffects final : public Structure {
 public:
  FixedEffects(std::vector<Factor> factors, Outcomes outcomes)
      : Structure(std::ssize(factors[0].codes), count_levels(factors),
                  std::ssize(factors[0].codes)),
        factors_(std::move(factors)),
        outcomes_(outcomes),
        layout_(factors_) {}

  double evaluate(double* scores, const double* effects, double* state, double* gradient,
                  ThreadPool& pool) const override {
    constexpr Index kBlock = 1024;
    const Index parts = count_summing_parts(rows, nuisance);
    Vector losses = Vector::Zero(parts);
    const auto add = [&](Index number, Matrix& sums) {
      const Range mine = piece(rows, parts, number);
      for (Index first = mine.begin; first < mine.end; first += kBlock) {
        pool.checkpoint();
        const Index end = std::min(first + kBlock, mine.end);
        const auto for_levels = [&](auto use) {
          for (Index offset = 0; const Factor& factor : factors_) {
            for (Index row = first; row < end; ++row) use(row, offset + factor.codes[row]);
            offset += factor.levels;
          }
        };
        for_levels([=](Index row, Index level) { scores[row] += effects[level]; });
        losses[number] +=
            binomial_rows(scores + first, outcomes_.from(first), end - first, state + first);
        for_levels([&](Index row, Index level) { sums(level) += scores[row]; });
      }
    };
    Vector::Map(gradient, nuisance) = sum_parts(nuisance, 1, parts, pool, add);
    return losses.sum();
  }

  void reduce(const StandardisedRows& x, const double* weights, const Vector& gradient,
              double accuracy, Reduction& out) const override {
    std::vector<StandardisedRows::Term> terms;
    for (Index first = 0; const Factor& factor : factors_)
      terms.push_back({factor.codes.data(), std::exchange(first, first + factor.levels), weights});
    Matrix sides = x.grouped_sums(terms, nuisance);
    const Index width = sides.rows() - 1;
    sides.row(width) = gradient;
    if (out.response.size() == 0) out.response.setZero(width + 1, nuisance);
    out.response.row(width).setZero();
    const Vector damping = gradient * double(accuracy > kFullAccuracy);
    EffectsSystem(layout_, weights, damping, x.pool).solve(sides, out.response, accuracy);
    out.information = x.weighted_gram(weights);
    out.sizes = out.information.diagonal();
    out.information -= long_product(sides.topRows(width), out.response.topRows(width), x.pool);
  }

 private:
  const std::vector<Factor> factors_;
  const Outcomes outcomes_;
  const EffectsLayout layout_;
};

}  // namespace

std::unique_ptr<Structure> fixed_effects_structure(std::vector<Factor> factors, Outcomes outcomes) {
  return std::make_unique<FixedEffects>(std::move(factors), outcomes);
}

}  // namespace fastlogit
