#include "solvers/proximal/column_store.hpp"

#include "design/quantized.hpp"

namespace fastlogit {

void ColumnStore::require(Selection coordinates) {
  const Index n = x_.shape.rows, p = x_.shape.columns;
  if (columns_[p].count < 0) {
    std::fill_n(full_.emplace_back(n).data(), n, 1.0);
    columns_[p] = {full_.back().data(), nullptr, n};
  }
  Indices missing;
  for (const Index coordinate : coordinates) {
    const Index j = problem_.layout.column_of(coordinate);
    if (columns_[j].count >= 0) continue;
    columns_[j] = {problem_.scaling.centre[j] == 0 ? x_.whole_column(j) : nullptr, nullptr, n};
    if (!columns_[j].values) missing.push_back(j);
  }
  if (missing.empty()) return;
  problem_.passes += x_.shape.dense() ? double(missing.size()) / double(p) : 1;
  if (!x_.shape.dense()) return store_sparse();

  const Lines<double> copy{full_.emplace_back(n * std::ssize(missing)).data(), std::ssize(missing),
                           n, n};
  x_.copy_columns(missing, copy, problem_.pool);
  for (Index a = 0; a < copy.count; ++a) store_full(missing[a], copy[a]);
}

void ColumnStore::quantize(Selection coordinates, Index length) {
  Indices missing;
  for (const Index coordinate : coordinates) {
    const Index j = problem_.layout.column_of(coordinate);
    if (!columns_[j].quantized) missing.push_back(j);
  }
  if (missing.empty()) return;
  const Index count = std::ssize(missing), rows = x_.shape.rows;
  std::int16_t* const copy = quantized_.emplace_back(count * length).data();
  const Index parts = count_parts(double(count * rows), 1e5);
  problem_.pool.run(parts, [&](Index number) {
    const Range mine = piece(count, parts, number);
    for (Index a = mine.begin; a < mine.end; ++a) {
      const Index j = missing[a];
      std::int16_t* const own = copy + a * length;
      std::fill(own + rows, own + length, std::int16_t(0));
      quantize_column(columns_[j].values, rows, 0,
                      quantizing_factor(problem_.scaling.scale[j], problem_.scaling.max_abs[j]),
                      own);
      columns_[j].quantized = own;
    }
  });
}

void ColumnStore::store_full(Index column, double* values) {
  Vector::Map(values, x_.shape.rows).array() -= problem_.scaling.centre[column];
  columns_[column] = {values, nullptr, x_.shape.rows};
}

// Any selection of sparse columns costs a scan of the whole matrix, so one scan takes them all.
void ColumnStore::store_sparse() {
  const Index n = x_.shape.rows, p = x_.shape.columns;
  const Indices rows = all_indices(n), columns = all_indices(p);
  // Each thread scans it all and keeps its own columns, so more than a few gain nothing.
  sparse_.resize(
      count_parts(double(x_.shape.stored), 1e5, std::min<Index>(problem_.pool.idle_threads(), 4)));
  problem_.pool.run(std::ssize(sparse_), [&](Index number) {
    const Range mine = piece(p, std::ssize(sparse_), number);
    const Compressed& own = sparse_[number] =
        x_.compress(rows, Selection(columns).subspan(mine.begin, mine.size()), false);
    for (Index a = 0; a < mine.size(); ++a) {
      const Index begin = own.starts[a];
      columns_[mine.begin + a] = {own.values.data() + begin, own.indices.data() + begin,
                                  own.starts[a + 1] - begin};
    }
  });
  for (Index j = 0; j < p; ++j) {
    const Column column = columns_[j];
    if (problem_.scaling.centre[j] == 0 && 2 * column.count < n) continue;
    double* const full = full_.emplace_back().zeros(n);
    for (Index at = 0; at < column.count; ++at) full[column.rows[at]] = column.values[at];
    store_full(j, full);
  }
}

}  // namespace fastlogit
