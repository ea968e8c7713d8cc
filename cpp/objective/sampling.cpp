#include "objective/sampling.hpp"

#include "linalg/algebra.hpp"
#include "runtime/random.hpp"

namespace fastlogit {
namespace {

// The importance from which a row is certain to be drawn. Rows above it cannot be drawn more than
// once, so it is lowered until the others make up the number.
double certain_level(const Vector& importance, double wanted, ThreadPool& pool) {
  double level = kInfinity;
  for (int round = 0; round < 20; ++round) {
    const double capped = pool.sum(importance.size(), [&](Range range) {
      return part(importance, range).cwiseMin(level).sum();
    });
    const double before = std::exchange(level, capped / wanted);
    if (!(level < 0.8 * before)) break;
  }
  return level;
}

}  // namespace

Sample draw_sample(std::span<const Range> blocks, double wanted, ThreadPool& pool,
                   const Importance& importance) {
  Indices starts(blocks.size() + 1, 0);
  for (std::size_t b = 0; b < blocks.size(); ++b) starts[b + 1] = starts[b] + blocks[b].size();
  const Index rows = starts.back();
  Sample sample;
  if (wanted >= double(rows)) {
    sample.rows.resize(rows);
    sample.multipliers.assign(rows, 1);
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      std::iota(sample.rows.begin() + starts[b], sample.rows.begin() + starts[b + 1],
                blocks[b].begin);
    }
    return sample;
  }

  const Index parts = count_parts(double(rows), 8192);
  const auto for_blocks = [&](auto use) {
    pool.run(parts, [&](Index number) {
      const Range mine = piece(std::ssize(blocks), parts, number);
      for (Index b = mine.begin; b < mine.end; ++b) use(number, b);
    });
  };
  Vector values(rows);
  for_blocks([&](Index, Index b) { importance(blocks[b], &values[starts[b]]); });
  const double level = certain_level(values, wanted, pool);

  struct alignas(64) Drawn : Sample {};
  std::vector<Drawn> drawn(parts);
  for_blocks([&](Index number, Index b) {
    for (Index i = 0; i < blocks[b].size(); ++i) {
      const Index row = blocks[b].begin + i;
      const double value = values[starts[b] + i];
      if (!(value > level * random_unit(row))) continue;
      drawn[number].rows.push_back(row);
      drawn[number].multipliers.push_back(std::max(1.0, level / value));
    }
  });
  for (const Sample& one : drawn) {
    sample.rows.insert(sample.rows.end(), one.rows.begin(), one.rows.end());
    sample.multipliers.insert(sample.multipliers.end(), one.multipliers.begin(),
                              one.multipliers.end());
  }
  return sample;
}

}  // namespace fastlogit
