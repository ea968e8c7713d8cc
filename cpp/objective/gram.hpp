#pragma once

#include "design/design_matrix.hpp"
#include "objective/problem.hpp"

namespace fastlogit {

// B'B, where row i of B holds, for each group g in turn, factors(i, g) times the standardised
// entries of rows[i] in that group's columns. Columns rise; number p is the intercept's.
Matrix gram(const DesignMatrix& x, const Scaling& scaling, Selection rows,
            std::span<const Indices> groups, const Matrix& factors, bool precise, ThreadPool& pool);

// Nanoseconds of one core for one row of B, by dense panels and by products of its non-zeros.
inline double panel_row_cost(double width) { return 0.011 * width * width + 0.8 * width + 15; }
inline double scattered_row_cost(double entries) {
  return 0.6 * entries * entries + 8 * entries + 20;
}

}  // namespace fastlogit
