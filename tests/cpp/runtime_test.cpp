#include <doctest/doctest.h>

#include "runtime/recycler.hpp"
#include "runtime/thread_pool.hpp"

namespace fastlogit::testing {

TEST_SUITE("runtime") {
  TEST_CASE("a cancelled pool rethrows, and can be used again") {
    ThreadPool pool(3, [] { throw std::runtime_error("cancelled"); });
    const auto for_ever = [&](Index) {
      for (;;) pool.checkpoint();
    };
    CHECK_THROWS_WITH(pool.run(3, for_ever), "cancelled");
    CHECK(pool.sum(1 << 20, [](Range range) { return double(range.size()); }) == 1 << 20);
  }

  TEST_CASE("a buffer is lent again only once it is let go") {
    Recycler<double> recycler(8);
    auto first = recycler.lend();
    const double* const address = first->data();
    const auto second = recycler.lend();
    CHECK(second->data() != address);
    first.reset();
    CHECK(recycler.lend()->data() == address);
  }
}

}  // namespace fastlogit::testing
