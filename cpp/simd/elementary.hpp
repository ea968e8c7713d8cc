// exp and log1p on the ranges that a logistic model needs.
#pragma once

#include <array>

#include "simd/simd.hpp"

namespace fastlogit::simd {

// ln 2 in two parts; the first has enough trailing zeros for an exact product with an exponent.
inline constexpr double kLn2High = 0x1.62e42fee00000p-1, kLn2Low = 0x1.a39ef35793c76p-33;

// Even and odd terms form two Horner chains, which halves the latency.
template <std::size_t Terms>
FASTLOGIT_INLINE Doubles polynomial(Doubles x, const std::array<double, Terms>& coefficients) {
  static_assert(Terms % 2 == 0);
  const Doubles square = x * x;
  Doubles even = broadcast(coefficients[Terms - 2]), odd = broadcast(coefficients[Terms - 1]);
  FASTLOGIT_UNROLL
  for (int term = int(Terms) - 4; term >= 0; term -= 2) {
    even = even * square + coefficients[term];
    odd = odd * square + coefficients[term + 1];
  }
  return odd * x + even;
}

// exp(x) for x <= 0, within 1.5 ULP. Below -708, where results turn subnormal, it gives 0.
FASTLOGIT_INLINE Doubles exp_nonpositive(Doubles x) {
  static constexpr auto kTaylor = [] {  // 1/2!, 1/3!, ...
    std::array<double, 12> terms{};
    double factorial = 1;
    for (int i = 0; i < 12; ++i) terms[i] = 1 / (factorial *= i + 2);
    return terms;
  }();
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const Doubles rounded = x * 0x1.71547652b82fep0 + kRounder;
  const Doubles exponent = rounded - kRounder;
  const Doubles rest = (x - exponent * kLn2High) - exponent * kLn2Low;
  const Doubles mantissa = 1.0 + (rest + rest * rest * polynomial(rest, kTaylor));
  const Doubles power = Doubles((Bits(rounded) + 1023) << 52);
  return x < -708.0 ? Doubles{} : mantissa * power;
}

// log(1 + x) for finite x >= 0, within 2 ULP. With 1 + x = 2^k (1 + f) and s = f / (2 + f),
// log(1 + f) = 2 atanh(s). f comes from x itself, so a tiny x keeps its digits.
FASTLOGIT_INLINE Doubles log1p_nonnegative(Doubles x) {
  static constexpr auto kAtanh = [] {  // 2/3, 2/5, ...
    std::array<double, 10> terms{};
    for (int i = 0; i < 10; ++i) terms[i] = 2.0 / (2 * i + 3);
    return terms;
  }();
  const Bits biased = Bits((1.0 + x) * 0x1.6a09e667f3bcdp0) >> 52;
  const Doubles k = Doubles(biased | Bits(broadcast(0x1p52))) - (0x1p52 + 1023);
  const Doubles inverse_power = Doubles((2046 - biased) << 52);
  const Doubles f = x * inverse_power + (inverse_power - 1.0);
  const Doubles s = f / (2.0 + f), square = s * s;
  return k * kLn2High + (f - (s * (f - square * polynomial(square, kAtanh)) - k * kLn2Low));
}

}  // namespace fastlogit::simd
