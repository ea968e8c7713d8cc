#include "linalg/products.hpp"

#include "simd/simd.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// Tiles of accumulators that fill the registers and leave room for the operands.
constexpr int kTileRows = kRegisters == 32 ? 6 : 4, kTileVectors = kRegisters == 32 ? 4 : 3;
constexpr int kDotRows = kRegisters == 32 ? 5 : 3, kDotLines = 4;
// With one output, this many independent sums hide the latency of a multiply-add.
constexpr int kChains = 8;

template <class T, class Stored>
struct Product {
  const T* left;
  Index left_row_stride, left_depth_stride;
  const Stored* right;
  Index right_stride;
  T* out;
  Index out_stride, depth, ahead;
};

template <int Rows, int Vectors, bool Ragged, bool Squared, bool Prefetch, class T, class Stored>
void product_tile(const Product<T, Stored>& product, Index row, Index column, Index last_lanes) {
  constexpr int lanes = kLanes<T>;
  Vec<T> sums[Rows][Vectors] = {};
  const T* left = product.left + row * product.left_row_stride;
  const Stored* right = product.right + column;
  for (Index step = 0; step < product.depth; ++step) {
    const Stored* line = right + step * product.right_stride;
    Vec<T> loaded[Vectors];
    FASTLOGIT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Stored* from = line + v * lanes;
      if (Prefetch && v * lanes * sizeof(Stored) % 64 == 0) prefetch(from, product.ahead);
      loaded[v] = Ragged && v == Vectors - 1 ? load<T>(from, last_lanes) : load<T>(from);
      if (Squared) loaded[v] *= loaded[v];
    }
    FASTLOGIT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const T factor = left[r * product.left_row_stride + step * product.left_depth_stride];
      FASTLOGIT_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] += factor * loaded[v];
    }
  }
  T* const out = product.out + row * product.out_stride + column;
  const Index out_stride = product.out_stride;
  FASTLOGIT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FASTLOGIT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      T* to = out + r * out_stride + v * lanes;
      if (Ragged && v == Vectors - 1) {
        store(to, load<T>(to, last_lanes) + sums[r][v], last_lanes);
      } else {
        store(to, load<T>(to) + sums[r][v]);
      }
    }
  }
}

// One tile of at most MostRows rows by MostVectors vectors.
template <int MostRows, int MostVectors, bool Squared, bool Prefetch, class T, class Stored>
void product_block(const Product<T, Stored>& product, Range rows, Range columns) {
  with_constant<MostRows>(rows.size(), [&](auto height) {
    if (columns.size() == MostVectors * kLanes<T>) {
      return product_tile<height(), MostVectors, false, Squared, Prefetch>(product, rows.begin,
                                                                           columns.begin, 0);
    }
    with_constant<MostVectors>(ceil_div(columns.size(), kLanes<T>), [&](auto vectors) {
      product_tile<decltype(height)::value, decltype(vectors)::value, true, Squared, Prefetch>(
          product, rows.begin, columns.begin, columns.size() - (vectors - 1) * kLanes<T>);
    });
  });
}

template <int MostRows, int MostVectors, bool Squared, class T, class Stored>
void combinations(Lines<const T> factors, Lines<const Stored> lines, Lines<T> out, Index ahead) {
  // Long lines are taken a few at a time: the hardware follows only so many streams.
  const Index batch = lines.length <= 128 && lines.stride <= 256 ? 256 : 16;
  constexpr Index strip = MostVectors * kLanes<T>;
  for (Index first = 0; first < lines.count; first += batch) {
    const Product<T, Stored> product{factors.data + first,
                                     factors.stride,
                                     1,
                                     lines[first],
                                     lines.stride,
                                     out.data,
                                     out.stride,
                                     std::min(batch, lines.count - first),
                                     ahead};
    for (Index column = 0; column < lines.length; column += strip) {
      for (Index row = 0; row < factors.count; row += MostRows) {
        product_block<MostRows, MostVectors, Squared, true>(
            product, {row, std::min(row + MostRows, factors.count)},
            {column, std::min(column + strip, lines.length)});
      }
    }
  }
}

// Calls tile(count, first, apart) on the lines first, first + apart and so on, Count at a time and
// then the rest. Each line of a tile goes on where the last tile's ended: memory serves a few long
// streams twice as fast as it does neighbouring short ones.
template <int Count, class Tile>
FASTLOGIT_INLINE void for_tiles(Index lines, Tile tile) {
  const Index apart = lines / Count, rest = lines % Count;
  for (Index first = 0; first < apart; ++first)
    tile(std::integral_constant<int, Count>{}, first, apart);
  if (rest) with_constant<Count>(rest, [&](auto count) { tile(count, lines - rest, 1); });
}

// One output, summed along Count long lines whose factors stay in registers.
template <int Count, bool Squared, class T, class Stored>
void combination_tile(const T* factors, Lines<const Stored> lines, T* out, Index first,
                      Index apart) {
  constexpr Index lanes = kLanes<T>;
  const Lines<const Stored> chosen{lines[first], Count, lines.length, apart * lines.stride};
  Vec<T> held[Count];
  for (int i = 0; i < Count; ++i) held[i] = broadcast(factors[first + i * apart]);
  const auto add = [&]<int Vectors>(Index at, auto count) __attribute__((always_inline)) {
    Vec<T> sums[Vectors];
    FASTLOGIT_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] = load<T>(out + at + v * lanes, count);
    FASTLOGIT_UNROLL
    for (int i = 0; i < Count; ++i) {
      FASTLOGIT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vec<T> loaded = load<T>(chosen[i] + at + v * lanes, count);
        sums[v] += held[i] * (Squared ? loaded * loaded : loaded);
      }
    }
    FASTLOGIT_UNROLL
    for (int v = 0; v < Vectors; ++v) store(out + at + v * lanes, sums[v], count);
  };
  Index at = 0;
  for (; at + 4 * lanes <= lines.length; at += 4 * lanes)
    add.template operator()<4>(at, std::integral_constant<Index, lanes>{});
  for_vectors<T>(lines.length - at, [&](Index rest, auto count) __attribute__((always_inline)) {
    add.template operator()<1>(at + rest, count);
  });
}

template <bool Squared, class T, class Stored>
void single_combination(Lines<const T> factors, Lines<const Stored> lines, Lines<T> out,
                        Index ahead) {
  // The sums of short lines fit the registers instead.
  if (lines.length <= kChains * kLanes<T>)
    return combinations<1, kChains, Squared>(factors, lines, out, ahead);
  for_tiles<kChains>(lines.count, [&](auto count, Index first, Index apart) {
    combination_tile<count(), Squared>(factors.data, lines, out.data, first, apart);
  });
}

template <int Rows, int Count, bool Squared, class T, class Stored>
void dot_tile(Lines<const T> vectors, Lines<const Stored> lines, Lines<T> out, Index row,
              Index first, Index apart, Index ahead) {
  constexpr int padded = std::bit_ceil(unsigned(Count)), group = std::min(padded, kLanes<T>);
  Vec<T> sums[Rows][padded] = {};
  const Lines<const Stored> chosen{lines[first], Count, lines.length, apart * lines.stride};
  const auto add = [&](Index at, auto count) __attribute__((always_inline)) {
    Vec<T> factors[Rows];
    FASTLOGIT_UNROLL
    for (int r = 0; r < Rows; ++r) factors[r] = load<T>(vectors[row + r] + at, count);
    FASTLOGIT_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (Rows > 1) prefetch(chosen[i] + at, ahead);  // one output leaves the hardware time enough
      Vec<T> loaded = load<T>(chosen[i] + at, count);
      if (Squared) loaded *= loaded;
      FASTLOGIT_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][i] += factors[r] * loaded;
    }
  };
  for_vectors<T>(lines.length, add);
  FASTLOGIT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FASTLOGIT_UNROLL
    for (int i = 0; i < Count; i += group) {
      const Vec<T> totals = lane_sums<group>(sums[r] + i);
      FASTLOGIT_UNROLL
      for (int lane = 0; lane < group; ++lane) {
        if (i + lane < Count) out[row + r][first + (i + lane) * apart] += totals[lane];
      }
    }
  }
}

template <int MostRows, int Count, bool Squared, class T, class Stored>
void dots(Lines<const T> vectors, Lines<const Stored> lines, Lines<T> out, Index ahead) {
  for_tiles<Count>(lines.count, [&](auto count, Index first, Index apart) {
    for (Index row = 0; row < vectors.count; row += MostRows) {
      with_constant<MostRows>(vectors.count - row, [&](auto rows) {
        dot_tile<rows(), decltype(count)::value, Squared>(vectors, lines, out, row, first, apart,
                                                          ahead);
      });
    }
  });
}

}  // namespace

template <class T>
void add_combinations(Lines<const Real<T>> factors, Lines<const T> lines, Lines<Real<T>> out,
                      Reading reading) {
  with_constant<2>(1 + reading.squared, [&](auto power) {
    if (factors.count == 1)
      return single_combination<power() == 2>(factors, lines, out, reading.ahead);
    combinations<kTileRows, kTileVectors, power() == 2>(factors, lines, out, reading.ahead);
  });
}

template <class T>
void add_dots(Lines<const Real<T>> vectors, Lines<const T> lines, Lines<Real<T>> out,
              Reading reading) {
  if (reading.squared) return dots<1, kChains, true>(vectors, lines, out, reading.ahead);
  if (vectors.count == 1) return dots<1, kChains, false>(vectors, lines, out, reading.ahead);
  dots<kDotRows, kDotLines, false>(vectors, lines, out, reading.ahead);
}

template <class T>
void add_upper_product(Lines<const T> left, Lines<const T> right, Range columns, Lines<T> out) {
  const Product<T, T> product{left.data, 1,          left.stride, right.data, right.stride,
                              out.data,  out.stride, left.count,  0};
  constexpr Index strip = kTileVectors * kLanes<T>;
  for (Index column = columns.begin; column < columns.end; column += strip) {
    const Index end = std::min(column + strip, columns.end);
    for (Index row = 0; row < end; row += kTileRows) {
      product_block<kTileRows, kTileVectors, false, false>(
          product, {row, std::min(row + kTileRows, end)},
          {std::max(column, row / kLanes<T> * kLanes<T>), end});
    }
  }
}

#define FASTLOGIT_INSTANTIATE_PRODUCTS(T)                                                        \
  template void add_combinations(Lines<const Real<T>>, Lines<const T>, Lines<Real<T>>, Reading); \
  template void add_dots(Lines<const Real<T>>, Lines<const T>, Lines<Real<T>>, Reading);
FASTLOGIT_INSTANTIATE_PRODUCTS(std::int16_t)
FASTLOGIT_INSTANTIATE_PRODUCTS(float)
FASTLOGIT_INSTANTIATE_PRODUCTS(double)
template void add_upper_product(Lines<const float>, Lines<const float>, Range, Lines<float>);
template void add_upper_product(Lines<const double>, Lines<const double>, Range, Lines<double>);

}  // namespace fastlogit
