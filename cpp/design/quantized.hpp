// A dense matrix quantized to 16-bit integers. A pass reads a quarter of the bytes that float64
// has, and sums in float32, so it takes about a quarter of the time.
#pragma once

#include "design/row_blocks.hpp"
#include "linalg/products.hpp"
#include "runtime/thread_pool.hpp"

namespace fastlogit {

inline constexpr double kLargestQuantized = 32767;
// Bounds the error of a term in a gradient, as a share of its residual times the column's largest
// entry: half a unit, and float32's error over the rows of a block.
inline constexpr double kQuantizedError = 5e-5;
// Entries. The copy then stays within 256 MB, so that X may fill the memory or be mapped from disk.
inline constexpr Index kMostQuantized = 1 << 27;

// What takes a column's largest size to kLargestQuantized.
inline double quantizing_factor(double scale, double max_abs) {
  return kLargestQuantized * scale / std::max(max_abs, 1e-150);
}

// Writes whole vectors of (x - centre) * factor. Only rows without weight can be out of range, so
// any value will do for those.
template <class T>
void quantize_column(const T* from, Index length, double centre, double factor, std::int16_t* to) {
  simd::for_vectors(length, [=](Index at, auto count) {
    simd::prefetch(from + at, 4 * kAhead);
    simd::store_nearest(to + at, (simd::load(from + at, count) - centre) * factor);
  });
}

// Column j becomes (x - centre[j]) * factor[j], which should not exceed kLargestQuantized.
template <class T>
std::unique_ptr<RowBlocks> quantize_lines(Lines<const T> lines, bool row_major,
                                          const double* centre, const double* factor,
                                          ThreadPool& pool);

}  // namespace fastlogit
