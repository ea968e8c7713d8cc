// A row of level y has the probability sigmoid(u) - sigmoid(l), with u and l its two thresholds
// less its score. That is sigmoid(u) sigmoid(-l) (1 - exp(l - u)): two binomial rows, and a term
// for the gap between the thresholds, which is the same for the whole level. Nothing in it cancels.
#include "linalg/tridiagonal.hpp"
#include "objective/structured/binomial_rows.hpp"
#include "objective/structured/structure.hpp"

namespace fastlogit {
namespace {

// The state is each row's curvature at its upper threshold, each row's at its lower one, and that
// of each gap.
class Ordinal final : public Structure {
 public:
  Ordinal(Factor levels, const double* weights)
      : Structure(std::ssize(levels.codes), levels.levels - 1,
                  2 * std::ssize(levels.codes) + levels.levels - 2),
        codes_(levels.codes.data()),
        weights_(weights),
        totals_(Vector::Zero(levels.levels)) {
    for (Index row = 0; row < rows; ++row) totals_[codes_[row]] += weights ? weights[row] : 1;
  }

  double evaluate(double* scores, const double* thresholds, double* state, double* gradient,
                  ThreadPool& pool) const override {
    constexpr double kBeyondAnyScore = 1e30;
    Vector cuts(nuisance + 2);
    cuts << -kBeyondAnyScore, Vector::Map(thresholds, nuisance), kBeyondAnyScore;
    const Index parts = count_summing_parts(rows, nuisance);
    Vector losses(parts);
    const Matrix sums = sum_parts(cuts.size(), 1, parts, pool, [&](Index number, Matrix& own) {
      pool.checkpoint();
      losses[number] = evaluate_rows(piece(rows, parts, number), cuts, scores, state, own.data());
    });
    Vector::Map(gradient, nuisance) = sums.middleRows(1, nuisance);

    double loss = losses.sum();
    for (Index j = 1; j < nuisance; ++j) {
      const double gap = thresholds[j] - thresholds[j - 1];
      if (!(gap > 0)) return kInfinity;
      const double odds = 1 / std::expm1(gap);
      loss += totals_[j] * std::log1p(odds);
      gradient[j] -= totals_[j] * odds;
      gradient[j - 1] += totals_[j] * odds;
      state[2 * rows + j - 1] = totals_[j] * odds * (1 + odds);
    }
    return loss;
  }

  void reduce(const StandardisedRows& x, const double* state, const Vector& gradient, double,
              Reduction& out) const override {
    const double *const upper = state, *const lower = state + rows;
    Vector own = Vector::Zero(nuisance + 2), both(rows);
    for (Index row = 0; row < rows; ++row) {
      own[codes_[row] + 1] += upper[row];
      own[codes_[row]] += lower[row];
      both[row] = upper[row] + lower[row];
    }
    const TridiagonalCholesky factor(own.segment(1, nuisance),
                                     Vector::Map(state + 2 * rows, nuisance - 1));
    const StandardisedRows::Term terms[] = {{codes_, 1, upper}, {codes_, 0, lower}};
    auto [gram, sums] = x.sum(both.data(), terms, nuisance + 2);
    const Matrix cross = -sums.middleCols(1, nuisance);
    factor.solve(out.response = cross);
    out.own_step = gradient;
    factor.solve(Matrix::Map(out.own_step.data(), 1, nuisance));
    out.sizes = gram.diagonal();
    out.information = gram - long_product(cross, out.response, x.pool);
    out.bands = factor.bands;
  }

  double boundary(const double* thresholds, const double* step) const override {
    double length = kInfinity;
    for (Index j = 1; j < nuisance; ++j) {
      const double closing = step[j - 1] - step[j];
      if (closing > 0) length = std::min(length, (thresholds[j] - thresholds[j - 1]) / closing);
    }
    return length;
  }

 private:
  double evaluate_rows(Range mine, const Vector& cuts, double* scores, double* state,
                       double* gradient) const {
    constexpr Index kBlock = 512;
    const Matrix targets = Eigen::RowVector2d(1, 0).replicate(kBlock, 1);
    double sides[2][kBlock], loss = 0;
    for (Index first = mine.begin; first < mine.end; first += kBlock) {
      const Index count = std::min(kBlock, mine.end - first);
      const double* const weights = weights_ ? weights_ + first : nullptr;
      for (const Index side : {0, 1}) {  // the upper threshold, and the lower
        const auto cut = [&](Index i) { return codes_[first + i] + 1 - side; };
        double *const own = sides[side], *const curvatures = state + side * rows + first;
        for (Index i = 0; i < count; ++i) own[i] = cuts[cut(i)] - scores[first + i];
        loss += binomial_rows(own, {targets.col(side).data(), weights}, count, curvatures);
        for (Index i = 0; i < count; ++i) gradient[cut(i)] += own[i];
      }
      for (Index i = 0; i < count; ++i) scores[first + i] = -(sides[0][i] + sides[1][i]);
    }
    return loss;
  }

  const std::int32_t* codes_;
  const double* weights_;
  Vector totals_;  // of each level's weights
};

}  // namespace

std::unique_ptr<Structure> ordinal_structure(Factor levels, const double* weights) {
  return std::make_unique<Ordinal>(levels, weights);
}

}  // namespace fastlogit
