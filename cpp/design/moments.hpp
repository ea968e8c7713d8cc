#pragma once

#include <vector>

#include "runtime/index.hpp"

namespace fastlogit {

// Weighted statistics of each column, over the rows of positive weight. A NaN or an infinity in
// any row makes that column's mean or variance non-finite.
struct Moments {
  double weight = 0;
  std::vector<double> mean, variance, lowest, highest;

  explicit Moments(Index columns = 0)
      : mean(columns),
        variance(columns),
        lowest(columns, kInfinity),
        highest(columns, -kInfinity) {}

  // Chan, Golub and LeVeque's (1979) pairwise update.
  void merge(const Moments& other) {
    const double total = weight + other.weight, share = total > 0 ? other.weight / total : 0;
    for (std::size_t j = 0; j < mean.size(); ++j) {
      const double step = other.mean[j] - mean[j];
      mean[j] += share * step;
      variance[j] = (1 - share) * (variance[j] + share * step * step) + share * other.variance[j];
      lowest[j] = std::min(lowest[j], other.lowest[j]);
      highest[j] = std::max(highest[j], other.highest[j]);
    }
    weight = total;
  }

  // Adds more columns of the same rows.
  void append(const Moments& other) {
    weight = other.weight;
    for (const auto member :
         {&Moments::mean, &Moments::variance, &Moments::lowest, &Moments::highest}) {
      (this->*member).insert((this->*member).end(), (other.*member).begin(), (other.*member).end());
    }
  }

  // Turns sums of deviations from `origin`, and of their squares, into means and variances.
  // Deviations from a value of the column keep their digits when the mean dwarfs the spread.
  void finish(const std::vector<double>& origin) {
    const double inverse = weight > 0 ? 1 / weight : 0;
    for (std::size_t j = 0; j < mean.size(); ++j) {
      const double offset = mean[j] * inverse;
      variance[j] = std::max(variance[j] * inverse - offset * offset, 0.0);
      mean[j] = origin[j] + offset;
    }
  }
};

}  // namespace fastlogit
