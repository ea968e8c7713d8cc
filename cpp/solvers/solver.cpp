#include "solvers/solver.hpp"

#include <stdexcept>

#include "objective/row_loss.hpp"
#include "policy/cost_model.hpp"
#include "solvers/descent.hpp"
#include "solvers/proximal/screening.hpp"

namespace fastlogit {
namespace {

// The first iterations only find the neighbourhood of the minimum, which a few rows can do.
void warm_up(Objective& objective, Method& method, Penalty penalty, Index every, Point& point) {
  RowLoss* const loss = objective.loss.in_memory();
  if (every <= 1 || !loss || !loss->subsample(every)) return;
  // A rare column may separate the few rows that have it. A prior of standard deviation 2 on what
  // a coordinate adds to any score holds it back.
  objective.penalty = std::move(penalty);
  objective.penalty.l2 +=
      double(every) / 4 * loss->scaling.max_abs.cwiseAbs2().replicate(loss->outputs, 1);
  Options rough;
  // Sampling leaves a gap of about size / rows in any case.
  rough.tolerance = 0.5 * double(loss->size() * every) / double(loss->shape.rows);
  rough.max_iterations = 12;
  rough.rough = true;
  Report report;
  descend(objective, method, rough, false, point, report);
  point = {std::move(report.theta), {}};
  loss->subsample(1);
}

// A quantized copy costs about two passes, so it is for fits that will need many: those that start
// cold and have too few rows for a cheap warm-up. On few columns, the exponentials take the time.
bool suits_quantizing(Loss& loss, const Options& options, const Vector& start) {
  const auto coefficients = start.reshaped(loss.width(), loss.outputs).topRows(loss.shape.columns);
  return loss.in_memory() && loss.in_memory()->can_quantize() && options.subsample_every < 8 &&
         options.max_iterations > 1 && loss.shape.columns >= (loss.outputs > 1 ? 16 : 48) &&
         coefficients.isZero(0);
}

}  // namespace

void solve(Loss& loss, Options options, Vector start, const Path& path) {
  if (path.unit.smooth() == (options.algorithm == Algorithm::cd)) {
    throw std::invalid_argument("L1 terms and bounds go with coordinate descent, and only with it");
  }
  if (path.size() == 0) return;
  const bool small = exact_newton_cost(loss) < kNegligibleCost;
  Algorithm algorithm = options.algorithm;
  if (algorithm == Algorithm::automatic) {
    const bool cheap = exact_newton_cost(loss) < 2e4 + 4 * iteration_cost(loss);
    algorithm = small && cheap ? Algorithm::newton : Algorithm::lbfgs;
  }
  const auto emit = [&](Report report) {
    report.algorithm = algorithm;
    report.passes += std::exchange(loss.passes, 0);
    path.emit(std::move(report));
  };

  Index done = 0;
  if (algorithm == Algorithm::cd && suits_screening(loss)) {
    done = solve_screened(loss, options, {path.unit, path.strengths, emit}, start);
    if (done == path.size()) return;
  }

  Objective objective{loss, {}};
  const auto method = algorithm == Algorithm::newton  ? make_newton(objective)
                      : algorithm == Algorithm::lbfgs ? make_lbfgs(objective, small)
                      : algorithm == Algorithm::cd    ? make_proximal_newton(objective, small)
                                                      : make_gradient_descent(objective);
  const bool quantized = !small && (algorithm == Algorithm::lbfgs || algorithm == Algorithm::cd) &&
                         suits_quantizing(loss, options, start);
  Point point{std::move(start), {}};
  if (done == 0 && !quantized && algorithm != Algorithm::gd && options.max_iterations > 0) {
    warm_up(objective, *method, path[0], options.subsample_every, point);
  }
  // Otherwise a first step from the last Hessian predicts as well, and costs no extra pass.
  const bool extrapolates = algorithm == Algorithm::cd && loss.shape.sparse() && loss.size() > 2048;
  Extrapolation extrapolation;
  for (; done < path.size(); ++done) {
    objective.change_penalty(path[done], point);
    if (extrapolates)
      extrapolation.improve(objective, path.strengths[done], all_indices(loss.size()), point);
    if (quantized) loss.in_memory()->read_quantized(true);
    Report report;
    descend(objective, *method, options, small && algorithm != Algorithm::gd, point, report);
    if (extrapolates) extrapolation.remember(path.strengths[done], report.theta);
    emit(std::move(report));
  }
}

}  // namespace fastlogit
