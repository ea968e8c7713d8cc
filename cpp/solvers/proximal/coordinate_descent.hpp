#pragma once

#include "objective/penalty.hpp"
#include "policy/l1.hpp"
#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {

// Minimise, over x = start + d within the bounds:
//   gradient'd + d'(H + extra)d / 2 + l1 (|x| - |start|)
struct Subproblem {
  Vector start, gradient, extra;
  Penalty penalty;  // its l2 is already in `gradient` and `extra`
  // The null space's groups that have an L1 term and no bounds.
  std::vector<Indices> null_groups = {};
};

struct InnerSolution {
  Vector x;
  double decrease;
  double cost;  // in nanoseconds, by the cost model
};

// Coordinate descent with soft thresholding (Friedman, Hastie and Tibshirani 2010). Where it
// crawls, as on correlated columns, a solve on the current face takes over.
InnerSolution coordinate_descent(Quadratic& model, const Subproblem& problem, Accuracy accuracy,
                                 const Strategy& forced, ThreadPool& pool);

}  // namespace fastlogit
