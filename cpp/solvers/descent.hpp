#pragma once

#include "solvers/method.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

// Moves `point` to the minimum, and adds to `report`. If there is an `approximation` of the loss,
// the first steps are taken on that, for as long as it has anything to tell.
void descend(const Objective& objective, Loss* approximation, Method& method,
             const Options& options, Point& point, Report& report);

}  // namespace fastlogit
