// Rough costs, in nanoseconds of one core, by which solvers choose between passes and Hessians.
// They were measured once and never read a clock or a thread count, so the result is reproducible.
#pragma once

#include "objective/gram.hpp"

namespace fastlogit {

// The most coordinates in one dense Hessian: 512 MB, and as much again for its factor.
inline constexpr Index kLargestHessian = 8192;

inline constexpr double kNegligibleCost = 1e6;  // a millisecond

inline double pass_cost(const Loss& loss) {
  const auto outputs = double(loss.outputs);
  const double entry = loss.shape.sparse() ? 1.2 + 0.4 * outputs : 0.3 + 0.09 * outputs;
  return loss.share * (double(loss.shape.stored) * entry + double(loss.shape.rows) * outputs * 3) +
         double(loss.size()) * 3 + 1000;
}

// The solver's own vectors and bookkeeping included.
inline double iteration_cost(const Loss& loss) {
  return pass_cost(loss) + double(loss.size()) * 12;
}

// Passes over a stream are dear, whatever the arithmetic in them.
inline double step_cost(Loss& loss) { return (loss.in_memory() ? 1 : 10) * iteration_cost(loss); }

inline double hessian_row_cost(const Loss& loss, double width) {
  const double panel = panel_row_cost(width);
  if (!loss.shape.sparse()) return panel;
  const double scan = 3 * loss.shape.density() * double(loss.shape.columns);
  return scan + std::min(2 * panel, scattered_row_cost(loss.shape.density() * width + 1));
}

inline double factor_cost(double width) { return width * width * (0.008 * width + 4); }

// Of a Hessian of all rows on this many coordinates, and its factor.
inline double exact_newton_cost(const Loss& loss, Index coordinates) {
  if (coordinates > kLargestHessian) return kInfinity;
  const auto size = double(coordinates);
  return double(loss.shape.rows) * hessian_row_cost(loss, size) + factor_cost(size);
}

inline double exact_newton_cost(const Loss& loss) { return exact_newton_cost(loss, loss.size()); }

}  // namespace fastlogit
