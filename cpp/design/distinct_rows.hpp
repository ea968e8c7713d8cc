// A tall table of a few discrete columns has few distinct rows, whose repeats can become weights.
#pragma once

#include "design/design_matrix.hpp"

namespace fastlogit {

struct DistinctRows {
  Indices rows;                 // the first of each kind that has weight
  std::vector<double> weights;  // of all its repeats
};

// Of those that differ in X or in their targets, from a few random rows. It tends to be too low.
double estimated_distinct_rows(const DesignMatrix& x, const double* targets);

// Null weights are ones. The result is empty if there are more than `most`.
DistinctRows distinct_rows(const DesignMatrix& x, const double* targets, const double* weights,
                           Index most, ThreadPool& pool);

}  // namespace fastlogit
