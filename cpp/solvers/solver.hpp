#pragma once

#include "solvers/path.hpp"

namespace fastlogit {

// Minimises the loss under each of a path's penalties. Each solve starts from the last one's point,
// gradient and Hessian.
void solve(Loss& loss, Options options, Vector start, const Path& path);

}  // namespace fastlogit
