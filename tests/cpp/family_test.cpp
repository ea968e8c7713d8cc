#include "dataset.hpp"

namespace fastlogit::testing {
namespace {

// A family on a few rows, the last of them nearly sure.
struct Scored {
  static constexpr Range kRows{0, 13};
  const Family& family;
  Matrix scores, residuals, state;
  Vector targets, weights;
  double loss;

  Scored(const Family& family, const Matrix& move)
      : family(family),
        scores(kRows.size(), family.traits.outputs),
        state(kRows.size(), family.traits.outputs),
        targets(kRows.size()),
        weights(Vector::LinSpaced(kRows.size(), 0, 3)) {
    for (std::uint64_t draw = 0; double& z : scores.reshaped()) z = 6 * random_unit(draw++) - 3;
    scores(kRows.end - 1, 0) = 60;
    for (Index i = 0; i < kRows.end; ++i) targets[i] = double(i % family.traits.classes);
    if (move.size()) scores += move;
    residuals = scores;
    loss = family.evaluate(score_block(residuals, kRows), outcomes(), score_block(state, kRows));
  }

  Outcomes outcomes() const { return {targets.data(), weights.data()}; }
};

// Every family belongs here.
const std::shared_ptr<const Family> kFamilies[] = {binomial_family(), multinomial_family(2),
                                                   multinomial_family(5)};

}  // namespace

TEST_SUITE("family") {
  TEST_CASE("residuals and curvatures are the derivatives of the loss") {
    for (const auto& family : kFamilies) {
      CAPTURE(family->traits.classes);
      Scored at(*family, {});
      const Matrix move = at.scores.array().cos();
      const Scored ahead(*family, 1e-5 * move), behind(*family, -1e-5 * move);
      CHECK(at.residuals.cwiseProduct(move).sum() ==
            doctest::Approx((ahead.loss - behind.loss) / 2e-5).epsilon(1e-7));

      Matrix again = move, change = move, curvatures = move, couplings = move;
      const ScoreBlock state = score_block(at.state, at.kRows);
      family->residuals(state, at.outcomes(), score_block(again, at.kRows));
      CHECK((again - at.residuals).norm() < 1e-14);
      family->apply_curvature(score_block(change, at.kRows), at.outcomes(), state);
      CHECK((change - (ahead.residuals - behind.residuals) / 2e-5).norm() < 1e-8);

      family->curvatures(at.state.data(), at.state.size(), curvatures.data());
      family->couplings(at.state.data(), at.state.size(), couplings.data());
      Matrix declared = curvatures.cwiseProduct(move);
      if (family->traits.row_curvature == RowCurvature::diagonal_less_outer) {
        const Matrix coupled = couplings.cwiseProduct(move);
        declared -= couplings.cwiseProduct((-coupled).colwise() + coupled.rowwise().sum());
      }
      CHECK((change - at.weights.asDiagonal() * declared).norm() < 1e-13);
    }
  }

  TEST_CASE("curvature vanishes only along moves that would more than halve a probability") {
    for (const auto& family : kFamilies) {
      Scored at(*family, {});
      const ScoreBlock state = score_block(at.state, at.kRows);
      const auto vanishing = [&](double move) {  // of the nearly sure row's top score
        Matrix change = 0 * at.scores;
        change(at.kRows.end - 1, 0) = move;
        family->apply_curvature(score_block(change, at.kRows), at.outcomes(), state);
        return family->vanishing_curvature(score_block(change, at.kRows), at.outcomes(), state);
      };
      CHECK(vanishing(0.6) > 0);
      CHECK(vanishing(0.4) == 0);
      CHECK(vanishing(-5) == 0);
    }
  }

  TEST_CASE("a shift changes the loss unless the family says that it does not") {
    for (const auto& family : kFamilies) {
      const Scored at(*family, {});
      const Scored shifted(*family, Matrix::Ones(at.scores.rows(), at.scores.cols()));
      CHECK((std::abs(shifted.loss - at.loss) < 1e-12) == family->traits.shift_invariant);
    }
  }

  TEST_CASE("the loss is that of the probabilities") {
    for (const auto& family : kFamilies) {
      const Scored at(*family, {});
      Matrix logs = Matrix::Zero(at.scores.rows(), family->traits.classes);
      logs.leftCols(at.scores.cols()) = at.scores;
      Matrix plain = logs;
      for (Matrix* table : {&logs, &plain}) {
        family->probabilities({table->data(), logs.rows(), at.scores.cols(), logs.rows()},
                              table == &logs);
      }
      CHECK((plain.rowwise().sum().array() - 1).abs().maxCoeff() < 1e-15);
      CHECK((plain.array().log() - logs.array()).abs().maxCoeff() < 1e-13);
      double loss = 0;
      for (Index i = 0; i < logs.rows(); ++i) loss -= at.weights[i] * logs(i, Index(at.targets[i]));
      CHECK(loss == doctest::Approx(at.loss).epsilon(1e-14));
    }
  }
}

}  // namespace fastlogit::testing
