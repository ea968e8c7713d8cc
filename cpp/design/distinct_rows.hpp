// A tall table of a few discrete columns has few distinct rows, whose repeats can become weights.
#pragma once

#include "design/design_matrix.hpp"

namespace fastlogit {

struct DistinctRows {
  Indices rows;                 // the first of each kind that has weight
  std::vector<double> weights;  // of all its repeats
};

// The share of pairs, among a few random rows, that are equal in X and in their targets.
double equal_pair_share(const DesignMatrix& x, const double* targets);

// Null weights are ones. The result is empty if there are more than `most`.
DistinctRows distinct_rows(const DesignMatrix& x, const double* targets, const double* weights,
                           Index most, ThreadPool& pool);

}  // namespace fastlogit
