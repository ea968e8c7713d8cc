#pragma once

#include "objective/structured/structured_loss.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

struct StructuredFit {
  Report report;
  Reduction reduction;  // at the report's theta, as are the loss's residuals
};

// Newton's method with the nuisance parameters eliminated, in the common loop. There is no penalty.
StructuredFit solve_structured(StructuredLoss& loss, Options options, Vector start);

}  // namespace fastlogit
