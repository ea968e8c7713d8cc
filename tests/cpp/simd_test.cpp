#include <doctest/doctest.h>

#include <cmath>

#include "runtime/random.hpp"
#include "simd/elementary.hpp"

namespace fastlogit::testing {

TEST_SUITE("simd") {
  TEST_CASE("exp is within 1.5 ULP and log1p within 2") {
    const auto ulps = [](double found, long double exact) {
      const double size = std::abs(double(exact));
      return double(std::abs(found - exact)) / (std::nextafter(size, kInfinity) - size);
    };
    double exp_error = 0, log_error = 0;
    for (int i = 0; i < 50000; ++i) {
      const double x = i % 2 ? -708 * random_unit(i) : -std::exp(-20 * random_unit(i));
      const double y = i % 2 ? 4 * random_unit(i) : std::exp(60 * random_unit(i) - 50);
      const int lane = i % simd::kWidth;
      exp_error =
          std::max(exp_error, ulps(simd::exp_nonpositive(simd::broadcast(x))[lane], expl(x)));
      log_error =
          std::max(log_error, ulps(simd::log1p_nonnegative(simd::broadcast(y))[lane], log1pl(y)));
    }
    CHECK(exp_error <= 1.5);
    CHECK(log_error <= 2);
  }
}

}  // namespace fastlogit::testing
