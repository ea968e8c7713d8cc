#include "dataset.hpp"
#include "objective/null_space.hpp"
#include "objective/stream_loss.hpp"

namespace fastlogit::testing {

TEST_SUITE("objective") {
  TEST_CASE("loss, gradient and ray") {
    for_all_views([](const Dataset& data, const View& view) {
      Bench bench(data, view);
      const Vector theta = data.theta(), direction = theta.reverse();
      const Evaluation found = bench.loss.evaluate(theta, {});
      const auto [loss, gradient] = data.exact(theta);
      CHECK(std::abs(found.loss / loss - 1) <= 1e-12);
      CHECK((found.gradient - gradient).norm() <= 1e-11 * gradient.norm());

      const Vector further = data.exact(theta + 0.7 * direction).gradient;
      CHECK(std::abs(bench.loss.ray(theta, direction, 1)->slope(0.7) - further.dot(direction)) <=
            1e-11 * further.norm() * direction.norm());
    });
  }

  TEST_CASE("a Hessian stays that of its own point") {
    for_all_views([](const Dataset& data, const View& view) {
      if (data.size() > 1000) return;
      Bench bench(data, view);
      const Vector theta = data.theta();
      const auto hessian = bench.loss.evaluate(theta, {}).hessian;
      bench.loss.evaluate(-3 * theta, {});
      bench.loss.ray(-theta, theta, 1);

      const Vector change =
          (data.exact(theta * (1 + 1e-5)).gradient - data.exact(theta * (1 - 1e-5)).gradient) /
          2e-5;
      const Matrix whole = hessian->compute({{all_indices(data.size())}})[0];
      const Matrix rough = hessian->compute({{all_indices(data.size())}, kInfinity, false})[0];
      CHECK((whole * theta - change).norm() <= 1e-8 * whole.norm());
      CHECK((rough * theta - change).norm() <= 1e-5 * whole.norm());
      CHECK((hessian->times(theta) - whole * theta).norm() <= 1e-11 * whole.norm());
      CHECK((hessian->compute({})[0].col(0) - whole.diagonal()).norm() <= 1e-11 * whole.norm());
    });
  }

  TEST_CASE("a quantized copy is close, and leaves the loss exact") {
    for_all_views([](const Dataset& data, const View& view) {
      Bench bench(data, view);
      const auto copy = bench.loss.quantized();
      REQUIRE(bool(copy) == view.name.ends_with("-major"));
      if (!copy) return;
      const auto [loss, gradient] = data.exact(data.theta());
      const Evaluation found = copy->evaluate(data.theta(), {});
      // Entries are off by at most max_abs / 65534.
      CHECK(std::abs(found.loss / loss - 1) <= 3e-4);
      CHECK((found.gradient - gradient).norm() <= 1e-3 * gradient.norm());
      CHECK(std::abs(bench.loss.evaluate(data.theta(), {}).loss / loss - 1) <= 1e-12);
    });
  }

  TEST_CASE("a subsample estimates the loss from its share of a pass") {
    const Dataset data(kSizes[3]);
    Bench bench(data, data.views[0]);
    CHECK(!bench.loss.subsample(1000));
    const double found = bench.loss.subsample(4)->evaluate(data.theta(), {}).loss;
    CHECK(std::abs(found / data.exact(data.theta()).loss - 1) < 0.03);
    // A quarter of the rows have no weight.
    CHECK(std::abs(bench.problem.passes - 0.75 / 4) < 0.01);
  }

  TEST_CASE("a stream serves an expected request in the same pass") {
    const Dataset data(kSizes[1]);
    Bench bench(data, data.views[0]);
    Problem problem(bench.problem.shape, *data.family, data.scaling, bench.pool);
    StreamLoss stream(problem, std::bind_front(sum_rows, std::ref(bench.loss)));
    const CurvatureRequest request{{{0, 3, 9}}};
    const auto hessian = stream.evaluate(data.theta(), request).hessian;
    const Matrix first = hessian->compute(request)[0];
    CHECK(problem.passes == 1);
    stream.evaluate(-data.theta(), {});
    CHECK(hessian->compute(request)[0] == first);
    CHECK(problem.passes == 3);
  }

  TEST_CASE("the null space is what the loss does not see") {
    const Dataset data(kSizes[1]), binary(kSizes[0]);
    Bench bench(data, data.views[0]);
    const NullSpace null_space(bench.problem);
    Vector projected = data.theta();
    null_space.remove_from(projected);
    CHECK(bench.problem.layout.table(projected).rowwise().sum().norm() < 1e-14);
    CHECK(std::abs(data.exact(projected).loss / data.exact(data.theta()).loss - 1) < 1e-14);
    CHECK(null_space.groups_within(Indices{1, 2, 9, 10, 18, 20}) ==
          std::vector<Indices>{{1, 3, 4}});
    CHECK(NullSpace(Bench(binary, binary.views[0]).problem).empty());
  }
}

}  // namespace fastlogit::testing
