#include "solvers/dual/coefficients.hpp"

#include "policy/dual.hpp"

namespace fastlogit {

Coefficients::Coefficients(const Metric& metric, const Problem& problem, const Vector& theta)
    : table(problem.layout.width(), problem.layout.outputs),
      metric_(metric),
      problem_(problem),
      outputs_(problem.layout.outputs),
      most_reach_(1 / std::max(metric.l2.maxCoeff(), 1 / kMostReach)),
      columns_(all_indices(problem.layout.width())) {
  for (const Index j : columns_) {
    if (metric.l2[j] < 1 && metric.columns[j].factor > 0) proximal_.push_back(j);
  }
  centres_.resize(outputs_, std::ssize(proximal_));
  // The copy's columns are not centred, which its intercepts make up for.
  const Scaling& scaling = problem.scaling;
  const auto given = problem.layout.table(theta);
  for (Index k = 0; k < outputs_; ++k) {
    const double shift = given.col(k).dot(scaling.scale.cwiseProduct(scaling.centre));
    for (Index a = 0; const Index j : proximal_) {
      const double raw = given(j, k) * scaling.scale[j] - (j == problem.layout.columns ? shift : 0);
      table[j][k] =
          float(1 - metric.l2[j]) * (centres_(k, a++) = float(raw / metric.columns[j].factor));
    }
  }
  set_thresholds();
}

void Coefficients::recentre(double most_growth) {
  const double before = std::exchange(reach_, std::min(reach_ * most_growth, most_reach_)),
               growth = reach_ / before;
  problem_.pool.slices(std::ssize(proximal_), [&](Range range) {
    for (Index a = range.begin; a < range.end; ++a) {
      const Index at = proximal_[a];
      const double l2 = metric_.l2[columns_[at]];
      for (Index k = 0; k < outputs_; ++k) {
        const double from_residuals = table[at][k] - (1 - before * l2) * centres_(k, a);
        centres_(k, a) = float(value(at, k));
        table[at][k] = float((1 - reach_ * l2) * centres_(k, a) + growth * from_residuals);
      }
    }
  });
  set_thresholds();
}

Indices Coefficients::shrink(double share) {
  Indices kept, proximal;
  for (Index at = 0, a = 0; at < std::ssize(columns_); ++at) {
    const bool is_proximal = a < std::ssize(proximal_) && proximal_[a] == at;
    a += is_proximal;
    if (Eigen::ArrayXf::Map(table[at], outputs_).abs().maxCoeff() < share * table.thresholds[at])
      continue;
    const Index to = std::ssize(kept);
    if (is_proximal)
      centres_.col(std::ssize(proximal)) = centres_.col(a - 1), proximal.push_back(to);
    std::memmove(table[to], table[at], std::size_t(outputs_) * sizeof(float));
    columns_[to] = columns_[at];
    kept.push_back(at);
  }
  columns_.resize(kept.size());
  proximal_ = std::move(proximal);
  std::fill_n(table[std::ssize(kept)], BatchTable::kSpareColumns * table.width(), 0.0f);
  set_thresholds();
  return kept;
}

Vector Coefficients::theta() const {
  const Scaling& scaling = problem_.scaling;
  const ParameterLayout layout = problem_.layout;
  Vector theta = Vector::Zero(layout.size());
  problem_.pool.slices(std::ssize(columns_), [&](Range range) {
    for (Index at = range.begin; at < range.end; ++at) {
      const Index j = columns_[at];
      const double unit = scaling.scale[j] > 0 ? metric_.columns[j].factor / scaling.scale[j] : 0;
      for (Index k = 0; k < outputs_; ++k) theta[layout.coordinate(k, j)] = value(at, k) * unit;
    }
  });
  for (Index k = 0; k < outputs_; ++k) {
    theta[layout.intercept(k)] +=
        scaling.scale[layout.columns] *
        part(theta, layout.coordinates(k)).dot(scaling.scale.cwiseProduct(scaling.centre));
  }
  return theta;
}

double Coefficients::value(Index at, Index output) const {
  const float number = table[at][output],
              threshold = table.thresholds.empty() ? 0 : table.thresholds[at];
  return number - std::min(std::max(number, -threshold), threshold);
}

void Coefficients::set_thresholds() {
  if (metric_.l1.size() == 0) return;
  table.thresholds.assign(columns_.size() + BatchTable::kSpareColumns, 0);
  for (Index at = 0; const Index j : columns_)
    table.thresholds[at++] = float(reach_ * metric_.l1[j]);
}

}  // namespace fastlogit
