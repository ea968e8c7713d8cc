#pragma once

#include "solvers/dual/metric.hpp"

namespace fastlogit {

// The coefficients that go with the residuals, in the metric's units. Before the L1 term's
// threshold, each is its proximal term's pull, less its column's product with the residuals.
class Coefficients {
 public:
  // The proximal terms are centred on theta, and the residuals are zero.
  Coefficients(const Metric& metric, const Problem& problem, const Vector& theta);

  BatchTable table;

  // It divides the metric.
  double reach() const { return reach_; }
  // A step of the proximal point method (Rockafellar 1976): it centres the proximal terms on the
  // coefficients, and weakens them as far as the L2 term leaves room.
  void recentre(double most_growth);
  // Drops the columns whose numbers are all under this share of their thresholds. Returns where the
  // others were.
  Indices shrink(double share);

  Vector theta() const;

 private:
  double value(Index at, Index output) const;
  void set_thresholds();

  const Metric& metric_;
  const Problem& problem_;
  const Index outputs_;
  const double most_reach_;
  double reach_ = 1;
  Indices columns_;          // of X, for each of the table's
  Indices proximal_;         // those of the table's that have a proximal term
  Eigen::MatrixXf centres_;  // of those terms, with a row for each output
};

}  // namespace fastlogit
