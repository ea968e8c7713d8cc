#include "design/design_matrix.hpp"

#include <numeric>

namespace fastlogit {

Indices indices_in(Range range) {
  Indices indices(range.size());
  std::iota(indices.begin(), indices.end(), range.begin);
  return indices;
}

Moments DesignMatrix::moments_by_parts(const double* weights, double entries_per_column,
                                       ThreadPool& pool,
                                       const AddDeviations& add_deviations) const {
  if (shape.rows == 0) return Moments(shape.columns);
  const Index heaviest = weights ? std::max_element(weights, weights + shape.rows) - weights : 0;
  std::vector<double> origin(shape.columns);
  gather({&heaviest, 1}, all_indices(shape.columns), {origin.data(), 1, shape.columns, 0});

  const double work_per_part = 1e5 + entries_per_column * double(shape.columns);
  const Index parts =
      count_parts(double(shape.stored), work_per_part, std::min<Index>(shape.rows, 64));
  std::vector<Moments> sums(parts);
  pool.run(parts, [&](Index part) {
    const Range rows = piece(shape.rows, parts, part);
    Moments& mine = sums[part] = Moments(shape.columns);
    mine.weight =
        weights ? std::reduce(weights + rows.begin, weights + rows.end) : double(rows.size());
    add_deviations(rows, origin.data(), mine);
    mine.finish(origin);
  });
  for (Index part = 1; part < parts; ++part) sums[0].merge(sums[part]);
  return std::move(sums[0]);
}

void DesignMatrix::copy_columns(Selection columns, Lines<double> out, ThreadPool& pool) const {
  constexpr Index kTile = 16;
  const Index width = std::ssize(columns), tiles = ceil_div(shape.rows, kTile);
  const Index parts = count_parts(double(shape.rows * width), 8192, tiles);
  pool.run(parts, [&](Index number) {
    const Buffer<double> buffer(kTile * width);
    const Range mine = piece(tiles, parts, number);
    for (Index first = mine.begin * kTile; first < mine.end * kTile; first += kTile) {
      pool.checkpoint();
      const Lines<double> tile{buffer.data(), std::min(kTile, shape.rows - first), width, width};
      std::array<Index, kTile> rows;
      std::iota(rows.begin(), rows.end(), first);
      gather(std::span(rows).first(tile.count), columns, tile);
      for (Index a = 0; a < width; ++a) {
        for (Index i = 0; i < tile.count; ++i) out[a][first + i] = tile[i][a];
      }
    }
  });
}

void DesignMatrix::gather(Selection rows, Selection columns, Lines<double> out) const {
  const Compressed entries = compress(rows, columns, true);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    std::fill_n(out[i], columns.size(), 0.0);
    for (Index at = entries.starts[i]; at < entries.starts[i + 1]; ++at) {
      out[i][entries.indices[at]] = entries.values[at];
    }
  }
}

}  // namespace fastlogit
