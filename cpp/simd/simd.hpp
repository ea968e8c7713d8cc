// Vectors of the widest size that the build targets, on GCC and Clang vector types.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "runtime/index.hpp"

#define FASTLOGIT_INLINE [[gnu::always_inline]] inline
#define FASTLOGIT_UNROLL _Pragma("GCC unroll 16")

namespace fastlogit::simd {

#if defined(FASTLOGIT_WIDE_VECTORS)
inline constexpr int kBytes = 64, kRegisters = 32;
inline constexpr const char* kName = "wide";
#elif defined(__AVX512F__)
inline constexpr int kBytes = 64, kRegisters = 32;
inline constexpr const char* kName = "avx512";
#elif defined(__AVX2__)
inline constexpr int kBytes = 32, kRegisters = 16;
inline constexpr const char* kName = "avx2";
#elif defined(__aarch64__)
inline constexpr int kBytes = 16, kRegisters = 32;
inline constexpr const char* kName = "baseline";
#else
inline constexpr int kBytes = 16, kRegisters = 16;
inline constexpr const char* kName = "baseline";
#endif

template <class T, int Bytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Bytes)));
};
template <class T>
using Vec = typename VectorOf<T, kBytes>::type;
using Doubles = Vec<double>;
using Bits = Vec<std::uint64_t>;

template <class T>
inline constexpr int kLanes = kBytes / sizeof(T);
inline constexpr int kWidth = kLanes<double>;

template <class T>
FASTLOGIT_INLINE Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

// Loads one vector of T, widening float to double or int16 to float if need be.
template <class T = double, class Stored>
FASTLOGIT_INLINE Vec<T> load(const Stored* from) {
#if defined(__AVX512F__)  // GCC would convert in two halves
  if constexpr (std::is_integral_v<Stored>) {
    const __m512i wide = _mm512_maskz_cvtepi16_epi32(0xffff, _mm256_loadu_epi16(from));
    return __builtin_convertvector(Vec<std::int32_t>(wide), Vec<T>);
  } else if constexpr (sizeof(Stored) < sizeof(T)) {
    return _mm512_maskz_cvtps_pd(255, _mm256_loadu_ps(from));
  }
#elif defined(__AVX2__)
  if constexpr (std::is_integral_v<Stored>) {
    const auto* const words = reinterpret_cast<const __m128i*>(from);
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(words)));
  } else if constexpr (sizeof(Stored) < sizeof(T)) {
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
  }
#endif
  typename VectorOf<Stored, kLanes<T> * sizeof(Stored)>::type stored;
  std::memcpy(&stored, from, sizeof stored);
  return __builtin_convertvector(stored, Vec<T>);
}

// Loads `count` values, at most one vector, and zeros. It reads nothing past them.
template <class T = double, class Stored>
FASTLOGIT_INLINE Vec<T> load(const Stored* from, Index count) {
#if defined(__AVX512F__)
  const unsigned mask = (1u << count) - 1;
  if constexpr (sizeof(T) == 4) {
    return _mm512_maskz_loadu_ps(__mmask16(mask), from);
  } else if constexpr (sizeof(Stored) == 4) {
    return _mm512_maskz_cvtps_pd(255, _mm256_maskz_loadu_ps(__mmask8(mask), from));
  } else {
    return _mm512_maskz_loadu_pd(__mmask8(mask), from);
  }
#elif defined(__AVX2__)
  const auto words = __m256i(Vec<int>{0, 1, 2, 3, 4, 5, 6, 7} < int(count * sizeof(Stored) / 4));
  if constexpr (sizeof(T) == 4) {
    return _mm256_maskload_ps(from, words);
  } else if constexpr (sizeof(Stored) == 4) {
    return _mm256_cvtps_pd(_mm_maskload_ps(from, _mm256_castsi256_si128(words)));
  } else {
    return _mm256_maskload_pd(from, words);
  }
#else
  Vec<T> vector{};
  for (int lane = 0; lane < kLanes<T>; ++lane) vector[lane] = lane < count ? T(from[lane]) : T(0);
  return vector;
#endif
}

// Lines of int16 are our own, and are padded with zeros to whole vectors.
template <class T>
FASTLOGIT_INLINE Vec<T> load(const std::int16_t* from, Index) {
  return load<T>(from);
}

template <class T>
FASTLOGIT_INLINE void store(T* to, Vec<T> vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <class T>
FASTLOGIT_INLINE void store(T* to, Vec<T> vector, Index count) {
  if (count == kLanes<T>) return store(to, vector);
#ifdef __AVX512F__
  _mm512_mask_storeu_epi32(to, __mmask16((1u << (count * sizeof(T) / 4)) - 1), __m512i(vector));
#else
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    if (lane < count) to[lane] = vector[lane];
  }
#endif
}

// Stores doubles, narrowing them to float if need be.
template <class T>
FASTLOGIT_INLINE void store_as(T* to, Doubles vector, Index count) {
  const auto narrow =
      __builtin_convertvector(vector, typename VectorOf<T, kWidth * sizeof(T)>::type);
  std::memcpy(to, &narrow, std::size_t(count) * sizeof(T));
}

// Stores a whole vector, rounded. A lane that is out of range gets any value.
FASTLOGIT_INLINE void store_nearest(std::int16_t* to, Doubles x) {
#if defined(__AVX512F__)  // GCC would move each lane on its own
  _mm_storeu_epi16(to, _mm512_maskz_cvtepi64_epi16(255, __m512i(x + 0x1.8p52)));
#elif defined(__AVX2__)
  const __m128i words = _mm256_cvtpd_epi32(x);
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi32(words, words));
#else
  // The sum has the nearest integer in its lowest bits.
  using Integers = VectorOf<std::int16_t, kWidth * sizeof(std::int16_t)>::type;
  const Integers integers = __builtin_convertvector(Bits(x + 0x1.8p52), Integers);
  std::memcpy(to, &integers, sizeof integers);
#endif
}

// Calls body(first, count) on each vector of [0, size); the full ones compile without masks.
template <class T = double, class Body>
FASTLOGIT_INLINE void for_vectors(Index size, Body&& body) {
  constexpr Index lanes = kLanes<T>;
  Index at = 0;
  for (; at + lanes <= size; at += lanes) body(at, std::integral_constant<Index, lanes>{});
  if (at < size) body(at, size - at);
}

template <class T = double, class Stored>
FASTLOGIT_INLINE Vec<T> load(const Stored* from, std::integral_constant<Index, kLanes<T>>) {
  return load<T>(from);
}

// Both return `b` where either is NaN.
FASTLOGIT_INLINE Doubles max(Doubles a, Doubles b) { return a > b ? a : b; }
FASTLOGIT_INLINE Doubles min(Doubles a, Doubles b) { return a < b ? a : b; }
FASTLOGIT_INLINE Doubles negative_abs(Doubles x) { return Doubles(Bits(x) | (1ull << 63)); }

// A bit for each lane that is not zero. NaN is not.
FASTLOGIT_INLINE std::uint64_t nonzero_lanes(Doubles x) {
#if defined(__AVX512F__)
  return _mm512_cmp_pd_mask(x, Doubles{}, _CMP_NEQ_UQ);
#elif defined(__AVX2__)
  return unsigned(_mm256_movemask_pd(Doubles(x != 0.0)));
#else
  std::uint64_t bits = 0;
  for (int lane = 0; lane < kWidth; ++lane) bits |= std::uint64_t(x[lane] != 0) << lane;
  return bits;
#endif
}

FASTLOGIT_INLINE Doubles square_root(Doubles x) {
  for (int lane = 0; lane < kWidth; ++lane) x[lane] = __builtin_sqrt(x[lane]);
  return x;
}

// The sums of neighbouring lanes: those of `a`, then those of `b`.
template <class V>
FASTLOGIT_INLINE V pair_sums(V a, V b) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (2 * Lane)...) +
           __builtin_shufflevector(a, b, (2 * Lane + 1)...);
#else
    using Places = decltype(a < b);
    return __builtin_shuffle(a, b, Places{2 * Lane...}) +
           __builtin_shuffle(a, b, Places{(2 * Lane + 1)...});
#endif
  }(std::make_index_sequence<sizeof a / sizeof a[0]>{});
}

// Lane i of the result is the sum of vectors[i]. Count is a power of two, at most the lanes.
template <int Count, class V, int Span = sizeof(V) / sizeof(V{}[0])>
FASTLOGIT_INLINE V lane_sums(const V* vectors) {
  if constexpr (Span == 1) {
    return vectors[0];
  } else if constexpr (Count < Span) {
    const V half = lane_sums<Count, V, Span / 2>(vectors);
    return pair_sums(half, half);
  } else {
    return pair_sums(lane_sums<Count / 2, V, Span / 2>(vectors),
                     lane_sums<Count / 2, V, Span / 2>(vectors + Count / 2));
  }
}

FASTLOGIT_INLINE double sum(Doubles vector) { return lane_sums<1>(&vector)[0]; }

// Asks for the line `bytes` past `address`, which need not exist.
FASTLOGIT_INLINE void prefetch(const void* address, Index bytes) {
  const std::uintptr_t target = reinterpret_cast<std::uintptr_t>(address) + std::uintptr_t(bytes);
  __builtin_prefetch(reinterpret_cast<const void*>(target), 0, 2);
}

// Calls body(integral_constant<int, count>) for a run-time count in 1 ... Most.
template <int Most, class Body>
FASTLOGIT_INLINE void with_constant(Index count, Body&& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  body(std::integral_constant<int, Most>{});
}

}  // namespace fastlogit::simd
