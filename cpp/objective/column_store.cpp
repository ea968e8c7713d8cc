#include "objective/column_store.hpp"

namespace fastlogit {

void ColumnStore::require(Selection coordinates) {
  const Index n = loss_.shape.rows, p = loss_.shape.columns;
  const Scaling& scaling = loss_.scaling;
  if (columns_[p].count < 0) {
    columns_[p] = {full_.emplace_back(Vector::Constant(n, scaling.scale[p])).data(), nullptr, n};
  }
  Indices missing;
  for (const Index coordinate : coordinates) {
    Column& column = columns_[coordinate % (p + 1)];
    if (column.count < 0) column.count = 0, missing.push_back(coordinate % (p + 1));
  }
  if (missing.empty()) return;
  // Any selection of sparse columns costs a scan of the whole matrix, so one scan takes them all.
  if (loss_.shape.sparse()) missing = all_indices(p);

  const Indices rows = all_indices(n);
  const Index batch = loss_.shape.sparse() ? p : 1 + (1 << 22) / (n + 1);
  for (Index first = 0; first < std::ssize(missing); first += batch) {
    loss_.team.checkpoint();
    const auto chosen =
        Selection(missing).subspan(first, std::min(batch, std::ssize(missing) - first));
    Compressed entries = loss_.x().compress(rows, chosen, false);
    bool in_use = false;
    for (Index a = 0; a < std::ssize(chosen); ++a) {
      const Index j = chosen[a], begin = entries.starts[a], count = entries.starts[a + 1] - begin;
      auto values = Vector::Map(entries.values.data() + begin, count);
      const std::int32_t* const indices = entries.indices.data() + begin;
      if (scaling.centre[j] == 0 && 2 * count < n) {
        values *= scaling.scale[j];
        columns_[j] = {values.data(), indices, count};
        in_use = true;
        continue;
      }
      Vector& full = full_.emplace_back(Vector::Zero(n));
      for (Index at = 0; at < count; ++at) full[indices[at]] = values[at];
      full = (full.array() - scaling.centre[j]) * scaling.scale[j];
      columns_[j] = {full.data(), nullptr, n};
    }
    if (in_use) sparse_.push_back(std::move(entries));
  }
}

}  // namespace fastlogit
