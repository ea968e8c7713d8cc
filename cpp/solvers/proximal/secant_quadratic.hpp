#pragma once

#include <deque>

#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {

// What BFGS updates start from: the Hessian's diagonal, and its own entries on some blocks.
struct SecantBase {
  Vector diagonal;
  std::vector<Indices> blocks;  // of rising coordinates; no two meet
  Curvature hessians;           // one for each
};

// The base plus BFGS updates (Scheinberg and Tang 2016).
std::unique_ptr<Quadratic> secant_quadratic(const SecantBase& base,
                                            const std::deque<SecantPair>& pairs,
                                            const Indices& working);

}  // namespace fastlogit
