#include "objective/column_store.hpp"

namespace fastlogit {

void ColumnStore::require(Selection coordinates) {
  const Index n = loss_.shape.rows, p = loss_.shape.columns;
  if (columns_[p].count < 0) {
    std::fill_n(full_.emplace_back(n).data(), n, 1.0);
    columns_[p] = {full_.back().data(), nullptr, n};
  }
  Indices missing;
  for (const Index coordinate : coordinates) {
    const Index j = coordinate % (p + 1);
    if (columns_[j].count >= 0) continue;
    columns_[j] = {loss_.scaling.centre[j] == 0 ? loss_.x().whole_column(j) : nullptr, nullptr, n};
    if (!columns_[j].values) missing.push_back(j);
  }
  if (missing.empty()) return;
  if (loss_.shape.sparse()) return store_sparse();

  const Lines<double> copy{full_.emplace_back(n * std::ssize(missing)).data(), std::ssize(missing),
                           n, n};
  loss_.x().copy_columns(missing, copy, loss_.team);
  for (Index a = 0; a < copy.count; ++a) store_full(missing[a], copy[a]);
}

void ColumnStore::store_full(Index column, double* values) {
  Vector::Map(values, loss_.shape.rows).array() -= loss_.scaling.centre[column];
  columns_[column] = {values, nullptr, loss_.shape.rows};
}

// Any selection of sparse columns costs a scan of the whole matrix, so one scan takes them all.
void ColumnStore::store_sparse() {
  const Index n = loss_.shape.rows, p = loss_.shape.columns;
  sparse_ = loss_.x().compress(all_indices(n), all_indices(p), false);
  for (Index j = 0; j < p; ++j) {
    const Index begin = sparse_.starts[j], count = sparse_.starts[j + 1] - begin;
    const Column column{sparse_.values.data() + begin, sparse_.indices.data() + begin, count};
    columns_[j] = column;
    if (loss_.scaling.centre[j] == 0 && 2 * count < n) continue;
    double* const full = full_.emplace_back().zeros(n);
    for (Index at = 0; at < count; ++at) full[column.rows[at]] = column.values[at];
    store_full(j, full);
  }
}

}  // namespace fastlogit
