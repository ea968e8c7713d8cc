#pragma once

#include "solvers/method.hpp"

namespace fastlogit {

// Backtracks from a first guess until the objective falls enough (Armijo 1966). Returns the length
// and leaves the new point in `to`, or returns 0.
double line_search(const Objective& objective, const Point& from, const Proposal& proposal,
                   const Method& method, const Strategy& forced, Point& to);

}  // namespace fastlogit
