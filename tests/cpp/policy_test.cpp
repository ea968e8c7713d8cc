#include "dataset.hpp"
#include "policy/l1.hpp"
#include "policy/preconditioning.hpp"
#include "policy/stages.hpp"

namespace fastlogit::testing {
namespace {

Workload dense_work(Index rows, Index columns) {
  return {{rows, columns, rows * columns, columns}, {1, columns}, false, 1, true};
}

}  // namespace

TEST_SUITE("policy") {
  TEST_CASE("small problems take Newton's method") {
    CHECK(choose_algorithm(dense_work(500, 10), Algorithm::automatic, {}) == Algorithm::newton);
    CHECK(choose_algorithm(dense_work(100000, 500), Algorithm::automatic, {}) == Algorithm::lbfgs);
  }

  TEST_CASE("tall data warms up, and squarer data is quantized") {
    const auto stages = [](const Workload& work, bool cold) {
      const Start start{cold, cold ? work.shape.rows / 2 : 0, 1000};
      const Stages chosen = choose_stages(work, Algorithm::lbfgs, start, {});
      return std::pair(chosen.subsample_every > 1, chosen.quantize);
    };
    CHECK(stages(dense_work(1000000, 100), true) == std::pair(true, false));
    CHECK(stages(dense_work(10000, 800), true) == std::pair(false, true));
    CHECK(stages(dense_work(10000, 800), false) == std::pair(false, false));
    Workload streamed = dense_work(1000000, 100);
    streamed.streamed = true;
    CHECK(stages(streamed, true) == std::pair(false, false));
  }

  TEST_CASE("only wide dense data is screened") {
    CHECK(choose_screening(dense_work(500, 20000), {}));
    CHECK(!choose_screening(dense_work(20000, 500), {}));
    CHECK(!choose_screening({{500, 20000, 9000, 0}, {1, 20000}}, {}));
  }

  TEST_CASE("slow progress buys a preconditioner only at a fair price") {
    const std::vector<double> fast{1, 1e-2, 1e-4, 1e-6}, slow{1, 0.9, 0.8, 0.7};
    CHECK(!is_worth_promoting(fast, 1e6, 5));
    CHECK(is_worth_promoting(slow, 1e6, 5));
    CHECK(!is_worth_promoting(slow, 1e6, 500));
  }

  TEST_CASE("a chosen Hessian stays due until it is built") {
    const Dataset data(kSizes[1]);
    Bench bench(data, data.views[0]);
    const Penalty penalty{Vector::Ones(data.size()), {}, {}, {}};
    Point point{data.theta()};
    Objective{bench.loss, penalty}.evaluate(point);
    HessianSchedule schedule(bench.loss, HessianRows::sampled, {});
    schedule.choose({.blocks = {{0, 1}}});
    schedule.before_step(point, 1e-30);
    schedule.keep();
    REQUIRE(schedule.upcoming());
    CHECK(schedule.take_request(point).blocks[0] == Indices{0, 1});
    CHECK(!schedule.upcoming());
  }

  TEST_CASE("strategies are forced by name") {
    Strategy strategy;
    strategy.force("l1_model", "secant");
    strategy.force("preconditioner", "output_blocks");
    strategy.force("quantize", "off");
    CHECK(strategy.l1_model == L1ModelKind::secant);
    CHECK(strategy.preconditioner == PreconditionerKind::output_blocks);
    CHECK(strategy.quantize == false);
    CHECK(!strategy.screen);
    CHECK_THROWS_AS(strategy.force("quantize", "secant"), std::invalid_argument);
  }
}

}  // namespace fastlogit::testing
