#pragma once

#include "design/row_batches.hpp"
#include "objective/penalty.hpp"
#include "objective/row_loss.hpp"

namespace fastlogit {

// Dual ascent needs a strong L2 term on every column. Where the penalty's own is missing or too
// weak, a proximal term makes up the rest (Shalev-Shwartz and Zhang 2016). The two together are the
// metric, and columns are rescaled so that it is 1.
struct Metric {
  // The penalty is divided by `mean_weight`, as the rows' weights will be.
  Metric(const RowLoss& loss, Selection sample, Index batch_rows, const Penalty& penalty,
         double mean_weight);

  // These cover the columns and then the intercept, in the new units.
  std::vector<RowBatches::Column> columns;  // a factor of zero leaves one out
  Vector l2, l1;                            // l1 is empty without such a term

  double norm;  // the mean squared norm of the sample's rows
};

}  // namespace fastlogit
