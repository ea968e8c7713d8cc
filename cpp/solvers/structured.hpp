#pragma once

#include "objective/structured/structured_loss.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

struct StructuredFit {
  Report report;
  Reduction reduction;  // within the tolerance of the report's theta, as are the loss's residuals
};

// Newton's method with the nuisance parameters eliminated, in the common loop. There is no penalty.
// `at_start` may hold the reduction from a call with this start and no iterations.
StructuredFit solve_structured(StructuredLoss& loss, Options options, Vector start,
                               const Reduction* at_start = nullptr);

}  // namespace fastlogit
