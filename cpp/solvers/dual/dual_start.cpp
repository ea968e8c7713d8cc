// Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013) in small batches. Each row
// keeps a residual, and the coefficients are those at which the penalty balances all of them.
#include "solvers/dual/dual_start.hpp"

#include "objective/null_space.hpp"
#include "runtime/random.hpp"
#include "solvers/dual/coefficients.hpp"
#include "solvers/dual/residuals.hpp"
#include "solvers/proximal/working_set.hpp"

namespace fastlogit {
namespace {

std::shared_ptr<const DesignMatrix> by_rows(std::shared_ptr<const DesignMatrix> x) {
  if (x->can_read_rows()) return x;
  const Shape shape = x->shape;
  return own_sparse_rows(x->compress(all_indices(shape.rows), all_indices(shape.columns), true),
                         shape.columns);
}

// Returns whether the epochs have done any good.
bool run_epochs(Problem& problem, double tolerance, RowBatches& copy, Residuals& residuals,
                Coefficients& coefficients, std::uint64_t& draws) {
  std::vector<Epoch> epochs;
  // The same order every time would be many times slower.
  for (Indices batches = all_indices(copy.size());; coefficients.recentre()) {
    shuffle(batches, draws);
    const double caution = dual_caution(epochs);
    Epoch& epoch = epochs.emplace_back();
    for (const Index batch : batches) {
      problem.pool.checkpoint();
      residuals.visit(batch, coefficients.reach(), caution, coefficients.table, epoch);
    }
    ++problem.passes;
    if (ends_dual_start(epochs, tolerance)) return epoch.loss <= epochs.front().loss;
    const double share = shrinking_share(std::ssize(epochs));
    if (share > 0 && !coefficients.table.thresholds.empty())
      copy.keep(coefficients.shrink(share), problem.pool);
  }
}

std::optional<Vector> ascend(RowLoss& loss, const Penalty& penalty, const Options& options,
                             const Vector& start) {
  Problem& problem = loss.problem;
  Indices order;
  double total_weight = 0;
  for (Index row = 0; row < problem.shape.rows; ++row) {
    if (loss.weight(row) > 0) order.push_back(row), total_weight += loss.weight(row);
  }
  if (order.empty()) return std::nullopt;
  std::uint64_t draws = 0;
  shuffle(order, draws);
  const Index rows = std::ssize(order), batch_rows = dual_batch_rows(rows);
  const double mean_weight = total_weight / double(rows);

  auto x = by_rows(loss.rows.x);
  const Metric metric(loss, *x, Selection(order).first(std::min(kDualSampleRows, rows)), batch_rows,
                      penalty, mean_weight);
  if (!has_fast_dual(Workload::of(loss), metric.norm, options.strategy)) return std::nullopt;
  RowBatches copy(*x, order, batch_rows, metric.columns, problem.pool);
  x.reset();
  ++problem.passes;

  Residuals residuals(loss, copy, order, mean_weight);
  Coefficients coefficients(metric, problem, start);
  if (!run_epochs(problem, options.tolerance, copy, residuals, coefficients, draws))
    return std::nullopt;
  return coefficients.theta();
}

}  // namespace

bool start_in_dual(const Objective& objective, const Options& options, Point& point) {
  const Penalty& penalty = objective.penalty;
  if (!penalty.smooth()) {
    if (!point.evaluated()) objective.evaluate(point);
    const Index violators = KktCheck(objective.problem(), penalty, point, 0).violators();
    if (!repays_dual_start(Workload::of(objective.loss), violators, options.strategy)) return false;
  }
  auto theta = ascend(*objective.loss.in_memory(), penalty, options, point.theta);
  if (!theta || !theta->allFinite()) return false;
  if (penalty.smooth()) NullSpace(objective.problem()).remove_from(*theta);
  point = {std::move(*theta)};
  return true;
}

}  // namespace fastlogit
