#include "policy/storage.hpp"

#include "design/compact.hpp"
#include "design/distinct_rows.hpp"

namespace fastlogit {
namespace {

// A glance at a grid of entries, which spares most dense matrices a sample of whole rows.
bool looks_full(const DesignMatrix& x) {
  constexpr Index kSide = 32;
  if (std::min(x.shape.rows, x.shape.columns) < kSide) return false;
  std::array<Index, kSide> rows, columns;
  for (Index i = 0; i < kSide; ++i)
    rows[i] = i * x.shape.rows / kSide, columns[i] = i * x.shape.columns / kSide;
  std::array<double, kSide * kSide> entries;
  x.gather(rows, columns, {entries.data(), kSide, kSide, kSide});
  return 2 * std::ranges::count(entries, 0) < std::ssize(entries);
}

}  // namespace

Index most_compact_entries(const DesignMatrix& x, const Strategy& forced) {
  constexpr Index kMostEntries = 1 << 23;  // about 256 MB while the copy is made
  // A smaller matrix stays in the cache, and on fewer columns the exponentials take the time.
  constexpr Index kLeastEntries = 1 << 17, kFewestColumns = 32, kSampledEntries = 1 << 16;
  // An indexed entry costs as much as several dense ones, and more beside a 16-bit copy. Codes cost
  // less, and bring the preconditioner for factors.
  constexpr double kIndexedCost = 12, kCodedCost = 6, kLeastCodedShare = 0.5;
  const Shape shape = x.shape;
  if (!x.can_append_rows() || shape.rows > std::numeric_limits<std::int32_t>::max()) return 0;
  if (forced.compact || shape.stored < kLeastEntries || shape.columns < kFewestColumns)
    return forced.compact == true ? kMostEntries : 0;
  // With fewer columns a Hessian is cheap, and codes do not repay the copy of a sparse matrix.
  constexpr Index kFewestSparseColumns = 512;
  if (!shape.dense() && shape.columns < kFewestSparseColumns) return 0;
  if (shape.dense() && looks_full(x)) return 0;
  const Index per_row = shape.stored / shape.rows + 1;
  const RowSample sample(
      x, std::clamp<Index>(kSampledEntries / per_row, 16, shape.dense() ? 128 : 512));
  const double coded = sample.blocks <= kMostCompactBlocks ? sample.coded : 0;
  // Rows that hardly meet, as in text, would pass for one-hot in a few of them.
  const bool one_hot = coded > kLeastCodedShare * sample.entries &&
                       double(sample.blocks) <= 1.5 * sample.entries + 2;
  const bool pays = shape.dense() ? kIndexedCost * (sample.entries - coded) + kCodedCost * coded <
                                        double(shape.columns)
                                  : one_hot;
  if (!pays || sample.entries * double(shape.rows) > kMostEntries) return 0;
  return std::min(kMostEntries, shape.dense() ? shape.stored / 5 : shape.stored);
}

Index most_merged_rows(const DesignMatrix& x, const double* targets, bool long_fit,
                       const Strategy& forced) {
  constexpr Index kFewestRows = 1 << 14, kMostColumns = 64;
  // Finding them costs as much as a short fit, unless their table stays in the nearest caches.
  constexpr Index kRowsPerDistinct = 200, kRowsPerDistinctOfLongFit = 5;
  const Shape shape = x.shape;
  if (!shape.dense() || shape.rows > std::numeric_limits<std::int32_t>::max()) return 0;
  if (forced.merge_rows || shape.rows < kFewestRows || shape.columns > kMostColumns)
    return forced.merge_rows == true ? shape.rows : 0;
  constexpr Index kMostTableEntries = 1 << 21;  // 16 MB, for each of up to four parts
  constexpr double kUnderestimate = 1.5;
  const Index most =
      std::min(shape.rows / (long_fit ? kRowsPerDistinctOfLongFit : kRowsPerDistinct),
               kMostTableEntries / (shape.columns + 12));
  return kUnderestimate * estimated_distinct_rows(x, targets) <= double(most) ? most : 0;
}

}  // namespace fastlogit
