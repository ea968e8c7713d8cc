#pragma once

#include "objective/objective.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

// Moves the point near the minimum, by stochastic dual coordinate ascent on a float32 copy of the
// rows, and reports that as the first iteration. It may not pay, or may find no better point, and
// then only evaluates this one. The penalty must have no bounds.
void start_in_dual(const Objective& objective, const Options& options, Point& point,
                   Report& report);

}  // namespace fastlogit
