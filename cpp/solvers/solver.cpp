#include "solvers/solver.hpp"

#include <stdexcept>

#include "solvers/cost_model.hpp"
#include "solvers/descent.hpp"
#include "solvers/screening.hpp"

namespace fastlogit {

Solver::Solver(Loss& loss, Options options, Vector start)
    : options_(std::move(options)),
      objective_{loss, {}},
      point_{std::move(start), {}},
      small_(exact_newton_cost(loss) < 1e6) {
  Algorithm& algorithm = options_.algorithm;
  if (algorithm == Algorithm::automatic) {
    const bool cheap = exact_newton_cost(loss) < 2e4 + 4 * iteration_cost(loss);
    algorithm = small_ && cheap ? Algorithm::newton : Algorithm::lbfgs;
  }
  method_ = algorithm == Algorithm::newton  ? make_newton(objective_)
            : algorithm == Algorithm::lbfgs ? make_lbfgs(objective_, small_)
            : algorithm == Algorithm::cd    ? make_proximal_newton(objective_, small_)
                                            : make_gradient_descent(objective_);
  if (algorithm == Algorithm::cd && Screening::suits(loss))
    screening_ = std::make_unique<Screening>();
}

Solver::~Solver() = default;

Report Solver::solve(Penalty penalty) {
  if (penalty.smooth() == (options_.algorithm == Algorithm::cd)) {
    throw std::invalid_argument("L1 terms and bounds go with coordinate descent, and only with it");
  }
  const double passes_before = objective_.loss.passes;
  if (options_.thinning > 1 && options_.algorithm != Algorithm::gd) warm_up(penalty);
  objective_.change_penalty(std::move(penalty), point_);

  Report report;
  report.algorithm = options_.algorithm;
  const bool polish = small_ && options_.algorithm != Algorithm::gd;
  if (screening_ && !screening_->solve(objective_, options_, point_, report)) screening_.reset();
  if (!screening_) descend(objective_, *method_, options_, polish, point_, report);
  report.passes += objective_.loss.passes - passes_before;
  return report;
}

// The first iterations only find the neighbourhood of the minimum, which a few rows can do.
void Solver::warm_up(const Penalty& penalty) {
  const Index every = std::exchange(options_.thinning, 1);
  RowLoss* const loss = objective_.loss.in_memory();
  if (!loss || options_.max_iterations == 0 || !loss->thin(every)) return;
  // A rare column may separate the few rows that have it. A prior of standard deviation 2 on what
  // a coordinate adds to any score holds it back.
  objective_.penalty = penalty;
  objective_.penalty.l2 +=
      double(every) / 4 * loss->scaling.reach.cwiseAbs2().replicate(loss->outputs, 1);
  Options rough;
  // Sampling leaves a gap of about size / rows in any case.
  rough.tolerance = 0.5 * double(loss->size() * every) / double(loss->shape.rows);
  rough.max_iterations = 12;
  Report report;
  descend(objective_, *method_, rough, false, point_, report);
  point_ = {std::move(report.theta), {}};
  loss->thin(1);
}

}  // namespace fastlogit
