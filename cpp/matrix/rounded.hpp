// A dense matrix rounded to 16-bit integers. A pass reads a quarter of the bytes that float64 has,
// and sums in float32, so it takes about a quarter of the time.
#pragma once

#include "kernels/products.hpp"
#include "matrix/row_blocks.hpp"
#include "runtime/team.hpp"

namespace fastlogit {

inline constexpr double kLargestRounded = 32767;

// Column j becomes (x - centre[j]) * factor[j], cut off at kLargestRounded. Its blocks must be read
// whole, as block_rows cuts them.
template <class T>
std::unique_ptr<RowBlocks> round_lines(Lines<const T> lines, bool row_major, const double* centre,
                                       const double* factor, Team& team);

}  // namespace fastlogit
