#include "solvers/structured.hpp"

#include <stdexcept>

#include "linalg/cholesky.hpp"
#include "policy/steps.hpp"
#include "solvers/curvature_floor.hpp"
#include "solvers/descent.hpp"

namespace fastlogit {
namespace {

constexpr double kRoughAccuracy = 1e-4;

class ReducedNewton final : public Method {
 public:
  // `reduced` is empty, or that of the first point.
  ReducedNewton(StructuredLoss& loss, Reduction& reduced, const Strategy& forced)
      : forced_(forced),
        loss_(loss),
        layout_(loss.problem.layout),
        reduced_(reduced),
        current_(reduced.sizes.size() > 0) {}

  // Whether the reduction is that of the last point, in full accuracy.
  bool current() const { return current_; }

  void begin(const Objective&, const Point&) override {}
  std::optional<CurvatureRequest> expected() const override { return std::nullopt; }
  void before_step(const Point&, const Proposal&) override { current_ = false; }
  void after_step(const Penalty&, const Point&, const Point&, double) override {}
  bool confirm(const Penalty&, const Point&, double) override { return true; }  // it is exact
  bool recover() override { return false; }

  void propose(const Penalty&, const Point& point, double enough, Proposal& out) override {
    constexpr double kToBoundary = 0.9;
    const Index width = layout_.columns, nuisance = layout_.nuisance;
    const Vector nuisance_gradient = point.gradient.tail(nuisance);
    if (!current_) loss_.reduce(*point.hessian, nuisance_gradient, accuracy_, reduced_);
    current_ = current_ || accuracy_ == kFullAccuracy;
    Vector step = reduced_.response * nuisance_gradient - point.gradient.head(width);
    const double own_share = solve(point, step);
    out.direction.resize(layout_.size());
    out.direction << step, 0, -reduced_.own_step - reduced_.response.transpose() * step;

    out.slope = dot(point.gradient, out.direction, loss_.problem.pool);
    out.gap = out.decrease = std::abs(out.slope) / 2;
    const double longest = newton_lengthening(out.decrease / point.value, forced_);
    const double boundary = loss_.structure.boundary(point.theta.data() + layout_.width(),
                                                     out.direction.data() + layout_.width());
    out.length = std::min({longest, point.value / out.decrease, kToBoundary * boundary});
    out.trust = out.length == 1 ? Trust::if_tested : Trust::never;
    // Errors of about the gap keep the convergence quadratic.
    const double gap =
        std::clamp(out.gap / point.value, kRoughAccuracy * kRoughAccuracy, kRoughAccuracy);
    // If the next point should be the last, its reduction will serve for the standard errors too.
    const double contraction = out.gap / std::exchange(last_gap_, out.gap);
    const bool finishing = contraction < 0.01 && out.gap * contraction * contraction <= enough;
    accuracy_ = finishing ? kFullAccuracy : std::max(gap * own_share, 2 * kFullAccuracy);
  }

 private:
  // Returns about the least share of a column that is its own.
  double solve(const Point& point, Vector& step) {
    constexpr double kRounding = 1e-14;
    // A column that is far from zero has a slope whose rounding errors come from all the rows, even
    // if only saturated rows give it curvature. This share of the loss keeps them from long steps.
    constexpr double kLeastIfFar = 1e-20;
    const Vector& distance = loss_.problem.scaling.distance;
    Vector diagonal(step.size());
    double least = 1;
    for (Index j = 0; j < step.size(); ++j) {
      double own = std::max(reduced_.information(j, j), 0.0) + kRounding * reduced_.sizes[j];
      if (distance.size() && distance[j] > 0) own += kLeastIfFar * point.value;
      diagonal[j] = std::max(
          own, curvature_floor(std::abs(step[j]), point.theta[j], loss_.problem.max_abs(j)));
      if (diagonal[j] <= kTiny) diagonal[j] = 1;  // a column left out
      if (loss_.problem.scaling.scale[j] > 0)
        least = std::min(least, diagonal[j] / reduced_.sizes[j]);
    }
    const double pivot = cholesky_.factor(reduced_.information, diagonal, loss_.problem.pool);
    cholesky_.solve(step);
    return least * pivot;
  }

  const Strategy forced_;
  StructuredLoss& loss_;
  const ParameterLayout layout_;
  Reduction& reduced_;
  bool current_;
  Cholesky cholesky_;
  double accuracy_ = kRoughAccuracy, last_gap_ = kTiny;
};

}  // namespace

StructuredFit solve_structured(StructuredLoss& loss, Options options, Vector start,
                               const Reduction* at_start) {
  const Penalty none{Vector::Zero(start.size()), {}, {}, {}};
  const Objective objective{loss, none};
  Point point{std::move(start)};
  objective.evaluate(point);
  if (!std::isfinite(point.value))
    throw std::invalid_argument("The likelihood is zero at the start. Thresholds must rise.");
  StructuredFit fit{{}, at_start ? *at_start : Reduction()};
  Report& report = fit.report;
  const Index nuisance = loss.structure.nuisance;
  if (options.max_iterations == 0) {
    loss.reduce(*point.hessian, point.gradient.tail(nuisance), kFullAccuracy, fit.reduction);
    report.theta = point.theta;
    report.loss = report.objective = point.loss;
  } else {
    ReducedNewton method(loss, fit.reduction, options.strategy);
    descend(objective, nullptr, method, options, point, report);
    if (!method.current()) {
      point.theta = report.theta;
      objective.evaluate(point);
      loss.reduce(*point.hessian, Vector::Zero(nuisance), kFullAccuracy, fit.reduction);
    }
  }
  report.algorithm = Algorithm::newton;
  report.passes = loss.problem.passes;
  return fit;
}

}  // namespace fastlogit
