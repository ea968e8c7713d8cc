#pragma once

#include "design/row_batches.hpp"
#include "objective/row_loss.hpp"
#include "policy/dual.hpp"

namespace fastlogit {

// The dual variables: a residual for each row and output, in the order of a copy's rows.
class Residuals {
 public:
  // The copy has the rows of `order`, whose weights are divided by their mean.
  Residuals(const RowLoss& loss, const RowBatches& copy, Selection order, double mean_weight);

  // Moves each residual of a batch towards the one that its scores give, and the table with it.
  // `reach` divides the metric, and `caution` is above 1 for shorter steps.
  void visit(Index batch, double reach, double caution, BatchTable& table, Epoch& epoch);

 private:
  const Family& family_;
  const RowBatches& copy_;
  const Index outputs_;
  std::vector<double> targets_, weights_;
  Matrix offsets_;
  Buffer<float> residuals_, curvatures_;  // by batch, and then by output
  Buffer<double> blocks_;                 // of the batch in hand
};

}  // namespace fastlogit
