#pragma once

#include <cassert>

#include "linalg/algebra.hpp"

namespace fastlogit {

// Where each parameter lies in theta, the vector that solvers move. A position in it is a
// coordinate. Each output in turn has a coefficient for every column, and then its intercept, which
// counts as that of a last column of ones. Nuisance parameters, such as thresholds, come after all.
struct ParameterLayout {
  Index outputs, columns;
  Index nuisance = 0;

  Index width() const { return columns + 1; }
  Index size() const { return outputs * width() + nuisance; }

  Index coordinate(Index output, Index column) const {
    assert(0 <= output && output < outputs && 0 <= column && column <= columns);
    return output * width() + column;
  }
  Index intercept(Index output) const { return coordinate(output, columns); }
  Range coordinates(Index output, Range chosen) const {
    return {output * width() + chosen.begin, output * width() + chosen.end};
  }
  Range coordinates(Index output) const { return coordinates(output, {0, width()}); }

  Index output_of(Index coordinate) const { return coordinate / width(); }
  Index column_of(Index coordinate) const { return coordinate % width(); }

  // A view with a row for each column, the intercept's included, and a column for each output.
  template <class V>
  auto table(V& theta) const {
    assert(theta.size() == size());
    return Matrix::Map(theta.data(), width(), outputs);
  }
  bool only_intercepts(const Vector& theta) const {
    return table(theta).topRows(columns).isZero(0);
  }
  // Gives each coordinate its column's value.
  Vector by_coordinate(const Vector& by_column) const { return by_column.replicate(outputs, 1); }
};

}  // namespace fastlogit
