#pragma once

#include <functional>

#include "design/design_matrix.hpp"

namespace fastlogit {

// A sum over these rows, each times its multiplier, estimates the sum over all rows without bias.
struct Sample {
  Indices rows;
  std::vector<double> multipliers;
};

// Writes the importance of each row of a block.
using Importance = std::function<void(Range block, double* out)>;

// Draws about `wanted` rows in proportion to their importance, or all if there are no more. A row's
// random number is fixed, so samples at nearby points are nearly the same.
Sample draw_sample(std::span<const Range> blocks, double wanted, ThreadPool& pool,
                   const Importance& importance);

}  // namespace fastlogit
