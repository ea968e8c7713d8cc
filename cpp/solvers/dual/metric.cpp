#include "solvers/dual/metric.hpp"

namespace fastlogit {
namespace {

// An L1 term sets no scale for the metric, so it is made to give a typical row this squared norm.
constexpr double kNormUnderL1 = 8;

// All rows of a batch push on a common column at once. Its crowding is the multiple of the way to
// their own minimum that they would move it. These limit the sum, and that of any one column.
constexpr double kMostCrowding = 3, kMostCrowdingOfOne = 0.4;

// That of a row under the null model, for the output that has most. A fit mostly lowers it.
double usual_curvature(const RowLoss& loss, Selection rows) {
  constexpr double kLeast = 0.03;
  double most = kLeast;
  for (Index k = 0; k < loss.problem.layout.outputs; ++k) {
    double share = 0, weight = 0;
    for (const Index row : rows) {
      share += loss.weight(row) * loss.problem.family.response(loss.rows.outcomes.targets[row], k);
      weight += loss.weight(row);
    }
    most = std::max(most, share / weight * (1 - share / weight));
  }
  return most;
}

// The limit on each column's crowding that keeps their sum within its own.
double crowding_limit(const std::vector<double>& crowdings) {
  constexpr int kMostHalvings = 12;
  const auto sum_below = [&](double limit) {
    return std::transform_reduce(crowdings.begin(), crowdings.end(), 0.0, std::plus{},
                                 [=](double own) { return std::min(own, limit); });
  };
  double limit = kMostCrowdingOfOne;
  for (int halving = 0; halving < kMostHalvings && sum_below(limit) > kMostCrowding; ++halving)
    limit /= 2;
  return limit;
}

struct Entry {
  Index column;
  double size;  // once scaled
};

std::vector<Entry> entries_of(const DesignMatrix& x, Selection rows, const Vector& scale) {
  const Compressed found = x.compress(rows, all_indices(x.shape.columns), true);
  std::vector<Entry> entries;
  for (std::size_t at = 0; const Index column : found.indices)
    entries.push_back({column, std::abs(found.values[at++]) * scale[column]});
  return entries;
}

// Of a row, with each column in units of its L1 weight. The median keeps a few large ones out.
double typical_norm(const std::vector<Entry>& entries, Index rows, const Vector& l1) {
  std::vector<double> sizes;
  for (const auto [column, size] : entries) {
    if (l1[column] > 0 && size > 0) sizes.push_back(size / l1[column]);
  }
  if (sizes.empty()) return 0;
  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  return *median * *median * double(sizes.size()) / double(rows);
}

}  // namespace

Metric::Metric(const RowLoss& loss, Selection sample, Index batch_rows, const Penalty& penalty,
               double mean_weight) {
  const Problem& problem = loss.problem;
  const Index width = problem.layout.width(), rows = std::ssize(sample);
  const Vector& scale = problem.scaling.scale;
  const std::vector<Entry> entries = entries_of(*loss.rows.x, sample, scale);
  Vector typical = Vector::Zero(width);
  for (const auto [column, size] : entries) typical[column] += size / double(rows);
  typical[width - 1] = scale[width - 1];

  l2 = penalty.l2.head(width) / mean_weight;
  if (!penalty.l1.isZero(0)) l1 = penalty.l1.head(width) / mean_weight;
  const double per_l1 = l1.size() ? typical_norm(entries, rows, l1) / kNormUnderL1 : 0;
  const auto least = [&](Index j) {
    return per_l1 > 0 ? std::max(l2[j], per_l1 * l1[j] * l1[j]) : l2[j];
  };
  const double curvature = double(batch_rows) * usual_curvature(loss, sample);
  const auto push = [&](Index j) { return curvature * typical[j] * typical[j]; };
  std::vector<double> crowdings;
  for (Index j = 0; j < width; ++j) {
    if (typical[j] > 0) crowdings.push_back(push(j) / std::max(least(j), kTiny));
  }
  const double per_push = 1 / crowding_limit(crowdings);

  columns.resize(width);
  problem.pool.slices(width, [&](Range range) {
    for (Index j = range.begin; j < range.end; ++j) {
      // A column without a penalty has a variance of 1, so it counts as one row's push at least.
      const double own = std::max(least(j) > 0 ? least(j) : per_push, per_push * push(j));
      const double unit = 1 / std::sqrt(own);
      columns[j] = {float(scale[j] * unit), float(typical[j] * unit)};
      l2[j] /= own;
      if (l1.size()) l1[j] *= unit;
    }
  });

  norm = 0;
  for (const auto [column, size] : entries)
    norm +=
        size > 0 ? std::pow(size / scale[column] * columns[column].factor, 2) / double(rows) : 0;
}

}  // namespace fastlogit
