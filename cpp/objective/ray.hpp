#pragma once

#include "kernels/algebra.hpp"
#include "kernels/link.hpp"

namespace fastlogit {

// The loss of a sample of rows along a line. Scores are linear in the length of the step, so a
// point on it costs no product with X.
struct Ray {
  Table scores, moves;  // a column for each output
  Vector targets, weights;

  double slope(double length) const {
    Table moved = scores + length * moves, packed(moved.rows(), moved.cols());
    const auto block = [](Table& table) {
      return ScoreBlock{table.data(), table.rows(), table.cols(), table.rows()};
    };
    loss_and_residuals(block(moved), targets.data(), weights.data(), block(packed));
    return moved.cwiseProduct(moves).sum();
  }
};

}  // namespace fastlogit
