#pragma once

#include "objective/objective.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

// Moves the point near the minimum, by stochastic dual coordinate ascent on a float32 copy of the
// rows. Returns whether it did: it may not pay, or may go astray. The penalty must have no bounds.
bool start_in_dual(const Objective& objective, const Options& options, Point& point);

}  // namespace fastlogit
