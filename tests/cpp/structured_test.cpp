#include "solvers/structured.hpp"

#include "dataset.hpp"

namespace fastlogit::testing {
namespace {

// Every structure on one data set. Groups have seven rows that lie apart, and one to four events.
struct Structured {
  static constexpr Index kRows = 210, kGroups = 30;
  const Dataset data;
  std::vector<std::int32_t> groups, waves, grades;
  Vector events, weights;
  std::vector<std::unique_ptr<Structure>> all;

  explicit Structured(Index columns)
      : data({kRows, columns, 1, 0.7}), events(kRows), weights(kRows) {
    for (Index i = 0; i < kRows; ++i) {
      groups.push_back(std::int32_t(i % kGroups));
      waves.push_back(std::int32_t(3 * random_unit(i)));
      grades.push_back(std::int32_t(4 * random_unit(kRows + i)));
      events[i] = i / kGroups < std::max<Index>(groups[i] % 6 - 1, 1);
      weights[i] = 1 + groups[i] % 4;
    }
    const Outcomes outcomes{events.data(), weights.data()};
    all.push_back(ordinal_structure({grades, 4}, weights.data()));
    all.push_back(conditional_structure({groups, kGroups}, outcomes));
    all.push_back(fixed_effects_structure({{groups, kGroups}}, outcomes));
    all.push_back(fixed_effects_structure({{groups, kGroups}, {waves, 3}}, outcomes));
    all.push_back(fixed_effects_structure({{groups, kGroups}, {waves, 3}, {grades, 4}, {waves, 3}},
                                          outcomes));
  }

  // Calls check(loss, theta) for each structure on each kind of matrix that has rows.
  template <class Check>
  void for_losses(Check check) const {
    ThreadPool pool(2);
    for (const View& view : data.views) {
      for (std::size_t number = 0; number < all.size() && view.by_row; ++number) {
        CAPTURE(view.name);
        CAPTURE(number);
        Problem problem(view.x->shape, *data.family, data.scaling, pool, all[number]->nuisance);
        StructuredLoss loss(problem, view.x, data.offsets.data(), *all[number]);
        Vector theta = Vector::LinSpaced(problem.layout.size(), -0.3, 0.3);
        theta.tail(all[number]->nuisance).setLinSpaced(-1, 1);
        check(loss, theta);
      }
    }
  }
};

}  // namespace

TEST_SUITE("structured") {
  TEST_CASE("the gradient and the reduced Hessian are the loss's derivatives") {
    for (const Index columns : {1, 17}) {
      Structured(columns).for_losses([&](StructuredLoss& loss, const Vector& theta) {
        const Index size = theta.size(), nuisance = loss.structure.nuisance;
        const Evaluation at = loss.evaluate(theta, {});
        Matrix hessian(size, size);
        for (Index a = 0; a < size; ++a) {
          const Vector move = 1e-5 * Vector::Unit(size, a);
          const auto ahead = loss.evaluate(theta + move, {}),
                     behind = loss.evaluate(theta - move, {});
          CHECK(std::abs((ahead.loss - behind.loss) / 2e-5 - at.gradient[a]) < 1e-6);
          hessian.col(a) = (ahead.gradient - behind.gradient) / 2e-5;
        }
        Reduction reduced;
        loss.reduce(*at.hessian, at.gradient.tail(nuisance), kFullAccuracy, reduced);
        const Matrix own = hessian.bottomRightCorner(nuisance, nuisance);
        const Matrix cross = hessian.topRightCorner(columns, nuisance);
        const Matrix expected =
            hessian.topLeftCorner(columns, columns) - reduced.response * cross.transpose();
        CHECK((reduced.response * own - cross).norm() <= 1e-7 * cross.norm());
        CHECK((reduced.information - expected).norm() < 1e-7 * expected.norm());
        CHECK((own * reduced.own_step - at.gradient.tail(nuisance)).norm() <=
              1e-3 * at.gradient.norm());
      });
    }
  }

  TEST_CASE("Newton's method finds the minimum") {
    Structured(3).for_losses([&](StructuredLoss& loss, const Vector& theta) {
      const Report report = solve_structured(loss, {.tolerance = 1e-16}, theta).report;
      CHECK(report.stop == Stop::converged);
      CHECK(loss.evaluate(report.theta, {}).gradient.norm() < 1e-6);
    });
  }

  TEST_CASE("levels are dropped in turn, and connected through rows") {
    const std::vector<std::int32_t> first{0, 1, 1, 2, 2, 3, 3}, second{0, 0, 1, 1, 1, 2, 2};
    const double shares[] = {1, 0, 1, 0, 1, 0, 1};
    std::array<bool, 7> kept;
    kept.fill(true);
    ThreadPool pool;
    const Factor factors[] = {{first, 4}, {second, 3}};
    drop_constant_levels(factors, shares, kept.data(), pool);
    CHECK(kept == std::array{false, false, false, true, true, true, true});
    CHECK(!is_plainly_connected(factors[0], factors[1], shares));
    const std::vector<std::int32_t> rows{0, 0, 1, 1}, columns{0, 1, 0, 1};
    CHECK(is_plainly_connected({rows, 2}, {columns, 2}, std::array{1.0, 0.0, 0.0, 1.0}.data()));
    CHECK(!is_plainly_connected({rows, 2}, {columns, 2}, std::array{1.0, 0.0, 1.0, 0.0}.data()));
  }
}

}  // namespace fastlogit::testing
