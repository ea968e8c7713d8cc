#include "objective/ray.hpp"

#include "objective/row_loss.hpp"

namespace fastlogit {
namespace {

// The parts of the blocks within evenly spaced runs of rows.
std::vector<Range> spaced_runs(std::span<const Range> blocks, Index run, double share) {
  std::vector<Range> runs;
  const auto taken_before = [=](Index number) { return std::round(double(number) * share); };
  for (const Range block : blocks) {
    for (Index number = block.begin / run; number * run < block.end; ++number) {
      if (taken_before(number + 1) == taken_before(number)) continue;
      runs.push_back(
          {std::max(number * run, block.begin), std::min((number + 1) * run, block.end)});
    }
  }
  return runs;
}

}  // namespace

double Ray::slope(double length) const {
  return pool.sum(scores.rows(), [&](Range rows) {
    const Index step = std::max<Index>(4096 / scores.cols(), 8);
    Matrix moved, packed;
    const auto block = [](Matrix& table) {
      return ScoreBlock{table.data(), table.rows(), table.cols(), table.rows()};
    };
    double sum = 0;
    pool.checkpoint();
    for (Index first = rows.begin; first < rows.end; first += step) {
      const Index count = std::min(step, rows.end - first);
      moved = scores.middleRows(first, count) + length * moves.middleRows(first, count);
      packed.resizeLike(moved);
      loss_and_residuals(block(moved), &targets[first], &weights[first], block(packed));
      sum += moved.cwiseProduct(moves.middleRows(first, count)).sum();
    }
    return sum;
  });
}

Ray RowLoss::ray(const Vector& direction, double sampled) {
  // Every layout that can read short runs gets the same rows.
  const auto runs =
      spaced_runs(blocks_, x().shortest_run() <= 64 ? 32 : x().shortest_run(), sampled);
  Indices starts(1, 0);
  for (const Range run : runs) starts.push_back(starts.back() + run.size());
  const Index count = starts.back();
  Ray ray{Matrix(count, outputs), Matrix(count, outputs), Vector(count), Vector(count), pool};
  for (Index at = 0; const Range run : runs) {
    for (Index row = run.begin; row < run.end; ++row, ++at) {
      ray.targets[at] = rows_.targets[row];
      ray.weights[at] = weight(row) * share * double(shape.rows) / double(count);
    }
  }

  const Index pieces = count_parts(double(parts_.size()) * sampled, 0.25, std::ssize(parts_));
  const auto fill = [&](Matrix& table, bool with_offsets) {
    pool.run(pieces, [&](Index number) {
      pool.checkpoint();
      const Range mine = piece(std::ssize(runs), pieces, number);
      for (Index at = mine.begin; at < mine.end; ++at) {
        set_scores(runs[at].begin, {table.data() + starts[at], runs[at].size(), outputs, count},
                   with_offsets, parts_[number].scratch);
      }
    });
  };
  fill(ray.scores, true);
  set_coefficients(direction);
  fill(ray.moves, false);
  passes += double(count) / double(shape.rows);
  return ray;
}

}  // namespace fastlogit
