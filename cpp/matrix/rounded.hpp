// A dense matrix rounded to 16-bit integers. A pass reads a quarter of the bytes that float64 has,
// and sums in float32, so it takes about a quarter of the time.
#pragma once

#include "kernels/products.hpp"
#include "matrix/row_blocks.hpp"
#include "runtime/team.hpp"

namespace fastlogit {

inline constexpr double kLargestRounded = 32767;
// Bounds the error of a term in a gradient, as a share of its residual times the column's largest
// entry: half a unit, and float32's error over the rows of a block.
inline constexpr double kRoundedError = 5e-5;
// Entries. The copy then stays within 256 MB, so that X may fill the memory or be mapped from disk.
inline constexpr Index kMostRounded = 1 << 27;

// Column j becomes (x - centre[j]) * factor[j], which should not exceed kLargestRounded.
template <class T>
std::unique_ptr<RowBlocks> round_lines(Lines<const T> lines, bool row_major, const double* centre,
                                       const double* factor, Team& team);

}  // namespace fastlogit
