// Products of a few vectors with lines of the caller's memory. A line is a row of a
// row-major matrix or a column of a column-major one, so these two serve both orders. They widen
// float32 as they load and pack nothing, which a general matrix product cannot do.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/index.hpp"

namespace fastlogit {

template <class T>
struct Lines {
  T* data;
  Index count, length, stride;
  T* operator[](Index line) const { return data + line * stride; }
};

// The type in which products with lines of T are summed.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, std::int16_t>, float, double>;

struct Reading {
  bool squared = false;  // use the squares of the entries
  Index ahead = 0;       // bytes from each entry to one worth prefetching
};

inline constexpr Index kAhead = 512;  // bytes along a row: about one memory latency

// out[k][t] += sum over i of factors[k][i] * lines[i][t]
template <class T>
void add_combinations(Lines<const Real<T>> factors, Lines<const T> lines, Lines<Real<T>> out,
                      Reading reading = {});

// out[k][i] += sum over t of vectors[k][t] * lines[i][t]
template <class T>
void add_dots(Lines<const Real<T>> vectors, Lines<const T> lines, Lines<Real<T>> out,
              Reading reading = {});

// out[a][b] += sum over i of left[i][a] * right[i][b], for b in `columns` and at least all a <= b.
template <class T>
void add_upper_product(Lines<const T> left, Lines<const T> right, Range columns, Lines<T> out);

// A whole number of register tiles for any T and instruction set.
inline constexpr Index kProductStrip = 192;

}  // namespace fastlogit
