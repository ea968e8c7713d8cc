#include "policy/storage.hpp"

#include "design/compact.hpp"
#include "design/distinct_rows.hpp"

namespace fastlogit {

bool suits_compacting(const DesignMatrix& x, const Strategy& forced) {
  // A smaller matrix stays in the cache, and on fewer columns the exponentials take the time.
  constexpr Index kLeastEntries = 1 << 17, kFewestColumns = 32, kSampledEntries = 1 << 16;
  // An indexed entry costs as much as several dense ones, and more beside a 16-bit copy. Codes cost
  // less, and bring the preconditioner for factors.
  constexpr double kIndexedCost = 12, kCodedCost = 6, kLeastCodedShare = 0.5;
  const Shape shape = x.shape;
  if (!x.has_rows() || shape.rows > std::numeric_limits<std::int32_t>::max()) return false;
  if (forced.compact || shape.stored < kLeastEntries || shape.columns < kFewestColumns)
    return forced.compact.value_or(false);
  // With fewer columns a Hessian is cheap, and codes do not repay the copy of a sparse matrix.
  constexpr Index kFewestSparseColumns = 512;
  if (!shape.dense() && shape.columns < kFewestSparseColumns) return false;
  const Index per_row = shape.stored / shape.rows + 1;
  const RowSample sample(
      x, std::clamp<Index>(kSampledEntries / per_row, 16, shape.dense() ? 128 : 512));
  const double coded = sample.blocks <= kMostCompactBlocks ? sample.coded : 0;
  // Rows that hardly meet, as in text, would pass for one-hot in a few of them.
  if (!shape.dense())
    return coded > kLeastCodedShare * sample.entries &&
           double(sample.blocks) <= 1.5 * sample.entries + 2;
  return kIndexedCost * (sample.entries - coded) + kCodedCost * coded < double(shape.columns);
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
  // With equally common rows, one over the share is their number. Rare ones make it more.
  const Index most = shape.rows / (long_fit ? kRowsPerDistinctOfLongFit : kRowsPerDistinct);
  return equal_pair_share(x, targets) * double(most) > 3 ? most : 0;
}

}  // namespace fastlogit
