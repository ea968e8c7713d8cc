#include "objective/hessian.hpp"

#include "objective/gram.hpp"
#include "objective/sampling.hpp"

namespace fastlogit {

Matrix hessian(const RowLoss& loss, Selection coordinates, double rows, bool precise,
               const float* norms) {
  Indices classes;
  std::vector<Indices> columns;
  for (const Index coordinate : coordinates) {
    if (classes.empty() || coordinate >= (classes.back() + 1) * loss.width()) {
      classes.push_back(coordinate / loss.width());
      columns.emplace_back();
    }
    columns.back().push_back(coordinate - classes.back() * loss.width());
  }

  const Sample sample =
      draw_sample(loss.blocks(), rows, loss.pool, [&](Range block, double* __restrict out) {
        std::fill_n(out, block.size(), 0.0);
        for (const Index k : classes) {
          for (Index i = 0; i < block.size(); ++i) out[i] += loss.variance(k, block.begin + i);
        }
        for (Index i = 0; i < block.size(); ++i) {
          out[i] *= loss.weight(block.begin + i) * (norms ? norms[block.begin + i] : 1);
        }
      });

  const auto product = [&](Range groups, auto curvature) {
    Matrix factors(sample.rows.size(), groups.size());
    loss.pool.slices(factors.rows(), [&](Range range) {
      for (Index g = 0; g < groups.size(); ++g) {
        for (Index i = range.begin; i < range.end; ++i) {
          const Index row = sample.rows[i];
          factors(i, g) =
              sample.multipliers[i] * loss.weight(row) * curvature(classes[groups.begin + g], row);
        }
        auto own = factors.col(g).segment(range.begin, range.size());
        own = own.cwiseSqrt();
      }
    });
    return gram(loss.x(), loss.scaling, sample.rows,
                std::span(columns).subspan(groups.begin, groups.size()), factors, precise,
                loss.pool);
  };
  const auto own_block = [&](Index g) {
    return product({g, g + 1}, [&](Index k, Index row) { return loss.variance(k, row); });
  };
  const Index groups = std::ssize(classes);
  if (groups <= 1) return groups ? own_block(0) : Matrix();

  // Classes k and l are coupled by -p_k p_l. Their own blocks are summed apart, as p - p^2 would
  // lose its digits where p is near 1.
  Matrix out = product({0, groups},
                       [&](Index k, Index row) { return std::pow(loss.probability(k, row), 2); });
  out = -out;
  for (Index g = 0, first = 0; g < groups; first += std::ssize(columns[g++])) {
    out.block(first, first, std::ssize(columns[g]), std::ssize(columns[g])) = own_block(g);
  }
  return out;
}

}  // namespace fastlogit
