#include "objective/ray.hpp"

namespace fastlogit {

double Ray::slope(double length) const {
  return problem.pool.sum(scores.rows(), [&](Range rows) {
    const Index step = std::max<Index>(4096 / scores.cols(), 8);
    Matrix moved, state;
    double sum = 0;
    problem.pool.checkpoint();
    for (Index first = rows.begin; first < rows.end; first += step) {
      const Index count = std::min(step, rows.end - first);
      moved = scores.middleRows(first, count) + length * moves.middleRows(first, count);
      state.resizeLike(moved);
      problem.family.evaluate(score_block(moved, {0, count}), {&targets[first], &weights[first]},
                              score_block(state, {0, count}));
      sum += moved.cwiseProduct(moves.middleRows(first, count)).sum();
    }
    return sum;
  });
}

}  // namespace fastlogit
