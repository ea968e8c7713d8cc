#pragma once

#include "objective/penalty.hpp"
#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {

// Minimise, over x = start + d within the bounds:
//   gradient'd + d'(H + extra)d / 2 + l1 (|x| - |start|)
struct Subproblem {
  Vector start, gradient, extra;
  Penalty penalty;  // its l2 is already in `gradient` and `extra`
  // Each holds one column's coordinates in all classes, where they have an L1 term and no bounds.
  std::vector<Indices> classes = {};
};

struct Accuracy {
  double share;           // of the decrease that may be left
  double decisive;        // a decrease below this ends the fit, so it must not be underrated
  bool distrusts_sweeps;  // their gains can die away while a flat direction still holds much more
};

// Coordinate descent with soft thresholding (Friedman, Hastie and Tibshirani 2010). Where it
// crawls, as on correlated columns, a solve on the current face takes over. Returns the decrease.
double coordinate_descent(Quadratic& model, const Subproblem& problem, Accuracy accuracy,
                          ThreadPool& pool, Vector& x);

}  // namespace fastlogit
