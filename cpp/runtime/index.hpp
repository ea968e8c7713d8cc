#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <utility>

namespace fastlogit {

using Index = std::ptrdiff_t;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Anything less counts as zero where it would be divided by.
inline constexpr double kTiny = 1e-290;

struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
};

// Its size is zero or less if they do not meet.
constexpr Range intersection(Range a, Range b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

// Piece `part` of [0, total) cut into `parts` near-equal pieces.
constexpr Range piece(Index total, Index parts, Index part) {
  return {total * part / parts, total * (part + 1) / parts};
}

// How many pieces to cut `work` into. It depends on the problem and never on the thread count, so
// sums are added in one order on any machine. A power of two shares out evenly.
inline Index count_parts(double work, double work_per_part, Index most = 64) {
  const double parts = std::clamp(work / work_per_part, 1.0, double(std::max<Index>(most, 1)));
  return Index(std::bit_floor(std::size_t(parts)));
}

}  // namespace fastlogit
