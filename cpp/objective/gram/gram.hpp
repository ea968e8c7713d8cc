#pragma once

#include "design/design_matrix.hpp"
#include "objective/problem.hpp"

namespace fastlogit {

// B'B, where row i of B holds, for each group g in turn, factors(i, g) times the standardised
// entries of rows[i] in that group's columns. Columns rise; number p is the intercept's.
Matrix gram(const DesignMatrix& x, const Scaling& scaling, Selection rows,
            std::span<const Indices> groups, const Matrix& factors, bool precise, ThreadPool& pool);

// Nanoseconds of one core for a row of B, by dense panels.
inline double panel_row_cost(double width) { return 0.011 * width * width + 0.8 * width + 15; }

// The same by products of its non-zeros, if its dense columns are among those of every group.
inline double scattered_row_cost(Shape shape, double width, double groups) {
  const double dense = std::min(double(shape.dense_columns) * groups, width);
  const double per_row = double(shape.indexed_entries()) / double(std::max<Index>(shape.rows, 1));
  const double density = per_row / double(std::max<Index>(shape.columns - shape.dense_columns, 1));
  // A few columns of a factor hold most of its rows.
  const double entries =
      std::max(density * (width - dense), double(shape.factors) * groups) + groups;
  return 0.6 * entries * entries + (8 + 0.2 * dense) * entries + 5 + panel_row_cost(dense);
}

// Sparse columns alone may be full enough for panels.
inline bool prefers_scattering(Shape shape, double row_cost, double width) {
  return shape.dense_columns > 0 || shape.factors > 0 || row_cost < 2 * panel_row_cost(width);
}

}  // namespace fastlogit
