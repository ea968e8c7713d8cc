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

// Whether the point is far enough from the minimum.
bool is_worth_leaving(const Objective& objective, const Point& point, const Strategy& forced) {
  const Penalty& penalty = objective.penalty;
  if (!penalty.smooth()) {
    const Index violators = KktCheck(objective.problem(), penalty, point, 0).violators();
    return has_many_violators(Workload::of(objective.loss), violators, forced);
  }
  const auto l2 = penalty.l2.array();
  return has_wide_gap(
      (l2 > 0).select(point.gradient.array().square() / (2 * l2), 0).sum() / point.value, forced);
}

std::shared_ptr<const DesignMatrix> by_rows(RowLoss& loss) {
  const auto& x = loss.rows.x;
  if (x->can_read_rows()) return x;
  ++loss.problem.passes;
  return own_sparse_rows(
      x->compress(all_indices(x->shape.rows), all_indices(x->shape.columns), true),
      x->shape.columns);
}

void run_epochs(Problem& problem, double tolerance, RowBatches& copy, Residuals& residuals,
                Coefficients& coefficients, std::uint64_t& draws) {
  std::vector<Epoch> epochs;
  // The same order every time would be many times slower.
  for (Indices batches = all_indices(copy.size());; coefficients.recentre(kReachGrowth)) {
    shuffle(batches, draws);
    const double caution = dual_caution(epochs);
    Epoch& epoch = epochs.emplace_back();
    for (const Index batch : batches) {
      problem.pool.checkpoint();
      residuals.visit(batch, coefficients.reach(), caution, coefficients.table, epoch);
    }
    ++problem.passes;
    if (has_settled(epoch, tolerance) || has_slowed(epochs)) return;
    const double share = shrinking_share(std::ssize(epochs));
    if (share > 0 && !coefficients.table.thresholds.empty())
      copy.keep(coefficients.shrink(share), problem.pool);
  }
}

// Nothing, if a sample of the rows says that it would be slow.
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

  const Metric metric(loss, Selection(order).first(std::min(kDualSampleRows, rows)), batch_rows,
                      penalty, mean_weight);
  if (!has_fast_dual(Workload::of(loss), metric.norm, options.strategy)) return std::nullopt;
  RowBatches copy(*by_rows(loss), order, batch_rows, metric.columns, problem.pool);
  ++problem.passes;

  Residuals residuals(loss, copy, order, mean_weight);
  Coefficients coefficients(metric, problem, start);
  run_epochs(problem, options.tolerance, copy, residuals, coefficients, draws);
  return coefficients.theta();
}

}  // namespace

void start_in_dual(const Objective& objective, const Options& options, Point& point,
                   Report& report) {
  if (!point.evaluated()) objective.evaluate(point);
  if (!is_worth_leaving(objective, point, options.strategy)) return;
  auto theta = ascend(*objective.loss.in_memory(), objective.penalty, options, point.theta);
  if (!theta || !theta->allFinite()) return;
  Point found{std::move(*theta)};
  if (objective.penalty.smooth()) NullSpace(objective.problem()).remove_from(found.theta);
  objective.evaluate(found);
  if (!(found.value < point.value)) return;
  report.iterations = 1;
  report.history = {point.value, found.value};
  point = std::move(found);
  if (options.progress) options.progress(report.iterations, point.value, report.gap);
}

}  // namespace fastlogit
