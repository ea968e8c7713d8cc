// One sparse row or column against a table with `width` numbers for each of its indices.
#pragma once

#include "simd/simd.hpp"

namespace fastlogit {

// Tables of several outputs are padded to whole groups. Wider groups would spend cache on padding.
inline constexpr Index kGroup = std::min(simd::kWidth, 4);
constexpr Index table_width(Index outputs) { return outputs == 1 ? 1 : round_up(outputs, kGroup); }

template <class T, class I, bool Squared = false>
struct SparseLine {
  using Group = typename simd::VectorOf<double, kGroup * sizeof(double)>::type;

  const T* values;
  const I* indices;
  Index count;

  double value(Index at) const { return Squared ? double(values[at]) * values[at] : values[at]; }

  // The table's first row belongs to index `origin`.
  FASTLOGIT_INLINE double dot(const double* table, Index origin = 0) const {
    double even = 0, odd = 0;
    Index at = 0;
    for (; at + 1 < count; at += 2) {
      even += value(at) * table[indices[at] - origin];
      odd += value(at + 1) * table[indices[at + 1] - origin];
    }
    if (at < count) even += value(at) * table[indices[at] - origin];
    return even + odd;
  }

  FASTLOGIT_INLINE void scatter(double factor, double* table, Index origin = 0) const {
    for (Index at = 0; at < count; ++at) table[indices[at] - origin] += factor * value(at);
  }

  FASTLOGIT_INLINE void add_dots(const double* table, Index origin, Index width,
                                 double* out) const {
    if (width == 1) return void(*out += dot(table, origin));
    in_groups(width, [&](Index first, auto groups) {
      Group sums[groups()];
      for (int g = 0; g < groups; ++g) sums[g] = read(out + first + g * kGroup);
      for (Index at = 0; at < count; ++at) {
        const double* row = table + (indices[at] - origin) * width + first;
        for (int g = 0; g < groups; ++g) sums[g] += value(at) * read(row + g * kGroup);
      }
      for (int g = 0; g < groups; ++g) write(out + first + g * kGroup, sums[g]);
    });
  }

  FASTLOGIT_INLINE void scatter(const double* factors, double* table, Index origin,
                                Index width) const {
    if (width == 1) return scatter(*factors, table, origin);
    in_groups(width, [&](Index first, auto groups) {
      Group held[groups()];
      for (int g = 0; g < groups; ++g) held[g] = read(factors + first + g * kGroup);
      for (Index at = 0; at < count; ++at) {
        double* row = table + (indices[at] - origin) * width + first;
        const double x = value(at);
        for (int g = 0; g < groups; ++g)
          write(row + g * kGroup, read(row + g * kGroup) + x * held[g]);
      }
    });
  }

 private:
  template <class Body>
  FASTLOGIT_INLINE static void in_groups(Index width, Body body) {
    for (Index first = 0; first < width; first += 4 * kGroup) {
      simd::with_constant<4>((width - first) / kGroup, [&](auto groups) { body(first, groups); });
    }
  }
  FASTLOGIT_INLINE static Group read(const double* from) {
    Group group;
    std::memcpy(&group, from, sizeof group);
    return group;
  }
  FASTLOGIT_INLINE static void write(double* to, Group group) {
    std::memcpy(to, &group, sizeof group);
  }
};

}  // namespace fastlogit
