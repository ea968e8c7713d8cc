#pragma once

#include "solvers/method.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

// Moves `point` to the minimum, and adds to `report`. With `polish`, it goes past the tolerance
// until the rest is lost in rounding.
void descend(const Objective& objective, Method& method, const Options& options, bool polish,
             Point& point, Report& report);

}  // namespace fastlogit
