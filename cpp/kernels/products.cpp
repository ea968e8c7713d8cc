#include "kernels/products.hpp"

#include "kernels/simd.hpp"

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

template <int MostRows, int MostVectors, bool Squared, class Stored>
void combinations(Lines<const double> factors, Lines<const Stored> lines, Lines<double> out,
                  Index ahead) {
  // Long lines are taken a few at a time: the hardware follows only so many streams.
  const Index batch = lines.length <= 128 && lines.stride <= 256 ? 256 : MostRows == 1 ? 8 : 32;
  constexpr Index strip = MostVectors * kWidth;
  for (Index first = 0; first < lines.count; first += batch) {
    const Product<double, Stored> product{factors.data + first,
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

// Takes the lines first, first + spread, first + 2 spread and so on.
template <int Rows, int Count, bool Squared, class Stored>
void dot_tile(Lines<const double> vectors, Lines<const Stored> lines, Lines<double> out, Index row,
              Index first, Index spread, Index ahead) {
  Doubles sums[Rows][Count] = {};
  const Lines<const Stored> chosen{lines[first], Count, lines.length, spread * lines.stride};
  const auto add = [&](Index at, auto count) __attribute__((always_inline)) {
    Doubles factors[Rows];
    FASTLOGIT_UNROLL
    for (int r = 0; r < Rows; ++r) factors[r] = load(vectors[row + r] + at, count);
    FASTLOGIT_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (Rows > 1) prefetch(chosen[i] + at, ahead);  // one output leaves the hardware time enough
      Doubles loaded = load(chosen[i] + at, count);
      if (Squared) loaded *= loaded;
      FASTLOGIT_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][i] += factors[r] * loaded;
    }
  };
  for_vectors(lines.length, add);
  constexpr int group = std::min(Count, kWidth);
  FASTLOGIT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FASTLOGIT_UNROLL
    for (int i = 0; i < Count; i += group) {
      const Doubles totals = lane_sums<group>(sums[r] + i);
      FASTLOGIT_UNROLL
      for (int lane = 0; lane < group; ++lane)
        out[row + r][first + (i + lane) * spread] += totals[lane];
    }
  }
}

template <int MostRows, int Count, bool Squared, class Stored>
void dots(Lines<const double> vectors, Lines<const Stored> lines, Lines<double> out, Index ahead) {
  // Each line of a tile goes on where the last tile's ended. Memory serves a few long streams twice
  // as fast as it does neighbouring short ones.
  const Index spread = lines.count / Count;
  for (Index first = 0; first < lines.count; ++first) {
    if (first == spread && (first *= Count) == lines.count) break;
    for (Index row = 0; row < vectors.count; row += MostRows) {
      with_constant<MostRows>(vectors.count - row, [&](auto rows) {
        first < spread
            ? dot_tile<rows(), Count, Squared>(vectors, lines, out, row, first, spread, ahead)
            : dot_tile<rows(), 1, Squared>(vectors, lines, out, row, first, 1, ahead);
      });
    }
  }
}

}  // namespace

template <class T>
void add_combinations(Lines<const double> factors, Lines<const T> lines, Lines<double> out,
                      Reading reading) {
  if (reading.squared) return combinations<1, kChains, true>(factors, lines, out, reading.ahead);
  if (factors.count == 1)
    return combinations<1, kChains, false>(factors, lines, out, reading.ahead);
  combinations<kTileRows, kTileVectors, false>(factors, lines, out, reading.ahead);
}

template <class T>
void add_dots(Lines<const double> vectors, Lines<const T> lines, Lines<double> out,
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

template void add_combinations(Lines<const double>, Lines<const float>, Lines<double>, Reading);
template void add_combinations(Lines<const double>, Lines<const double>, Lines<double>, Reading);
template void add_dots(Lines<const double>, Lines<const float>, Lines<double>, Reading);
template void add_dots(Lines<const double>, Lines<const double>, Lines<double>, Reading);
template void add_upper_product(Lines<const float>, Lines<const float>, Range, Lines<float>);
template void add_upper_product(Lines<const double>, Lines<const double>, Range, Lines<double>);

}  // namespace fastlogit
