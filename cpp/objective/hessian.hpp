#pragma once

#include "objective/row_loss.hpp"

namespace fastlogit {

// The loss's Hessian on these coordinates, from about `rows` rows drawn in proportion to their
// curvature times their squared norm (if `norms` is given), so that rare flags and outliers stay
// in.
Matrix hessian(const RowLoss& loss, Selection coordinates, double rows, bool precise,
               const float* norms);

}  // namespace fastlogit
