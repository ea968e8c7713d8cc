#pragma once

#include "design/design_matrix.hpp"
#include "family/family.hpp"

namespace fastlogit {

enum class Prediction { scores, probabilities, log_probabilities };

struct LinearModel {
  const Family& family;
  const double* coefficients;  // a row for each output
  const double* intercepts;
};

inline Index prediction_width(const Family& family, Prediction kind) {
  return kind == Prediction::scores ? family.traits.outputs : family.traits.classes;
}

// Writes a row of `out` for each row of x, and returns whether every score was finite. Offsets are
// optional, and laid out as in Rows.
bool predict(const DesignMatrix& x, LinearModel model, const double* offsets, Prediction kind,
             double* out, ThreadPool& pool);

}  // namespace fastlogit
