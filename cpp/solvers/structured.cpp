#include "solvers/structured.hpp"

#include <stdexcept>

#include "linalg/cholesky.hpp"
#include "solvers/curvature_floor.hpp"
#include "solvers/descent.hpp"

namespace fastlogit {
namespace {

// The shares of squared norms that an elimination may leave: far from the optimum, and for errors.
constexpr double kRoughAccuracy = 1e-4, kFullAccuracy = 1e-20;

class ReducedNewton final : public Method {
 public:
  explicit ReducedNewton(StructuredLoss& loss) : loss_(loss), layout_(loss.problem.layout) {}

  void begin(const Objective&, const Point&) override {}
  std::optional<CurvatureRequest> expected() const override { return std::nullopt; }
  void before_step(const Point&, const Proposal&) override {}
  void after_step(const Penalty&, const Point&, const Point&, double) override {}
  bool confirm(const Penalty&, const Point&, double) override { return true; }  // it is exact
  bool recover() override { return false; }

  void propose(const Penalty&, const Point& point, double, Proposal& out) override {
    constexpr double kToBoundary = 0.9;
    const Index width = layout_.columns, nuisance = layout_.nuisance;
    const Vector nuisance_gradient = point.gradient.tail(nuisance);
    const Reduction& reduced = loss_.reduce(*point.hessian, nuisance_gradient, accuracy_);
    Vector step(width + 1);
    step << reduced.response.topRows(width) * nuisance_gradient - point.gradient.head(width), 1;
    const double own_share = solve(reduced, point.theta, step.head(width));
    out.direction.resize(layout_.size());
    out.direction << step.head(width), 0, -reduced.response.transpose() * step;

    out.slope = dot(point.gradient, out.direction, loss_.problem.pool);
    out.gap = out.decrease = std::abs(out.slope) / 2;
    const double boundary = loss_.structure.boundary(point.theta.data() + layout_.width(),
                                                     out.direction.data() + layout_.width());
    out.length = std::min({1.0, point.value / out.decrease, kToBoundary * boundary});
    out.trust = out.length == 1 ? Trust::if_tested : Trust::never;
    // Errors of about the gap keep the convergence quadratic.
    const double gap =
        std::clamp(out.gap / point.value, kRoughAccuracy * kRoughAccuracy, kRoughAccuracy);
    accuracy_ = std::max(gap * own_share, kFullAccuracy);
  }

 private:
  // Returns about the least share of a column that is its own.
  double solve(const Reduction& reduced, const Vector& theta, Eigen::Ref<Vector> step) {
    constexpr double kRounding = 1e-14;
    Vector diagonal(step.size());
    double least = 1;
    for (Index j = 0; j < step.size(); ++j) {
      const double own = std::max(reduced.information(j, j), 0.0) + kRounding * reduced.sizes[j];
      diagonal[j] =
          std::max(own, curvature_floor(std::abs(step[j]), theta[j], loss_.problem.max_abs(j)));
      if (diagonal[j] <= kTiny) diagonal[j] = 1;  // a column left out
      if (loss_.problem.scaling.scale[j] > 0)
        least = std::min(least, diagonal[j] / reduced.sizes[j]);
    }
    const double pivot = cholesky_.factor(reduced.information, diagonal, loss_.problem.pool);
    cholesky_.solve(step);
    return least * pivot;
  }

  StructuredLoss& loss_;
  const ParameterLayout layout_;
  Cholesky cholesky_;
  double accuracy_ = kRoughAccuracy;
};

}  // namespace

StructuredFit solve_structured(StructuredLoss& loss, Options options, Vector start) {
  const Penalty none{Vector::Zero(start.size()), {}, {}, {}};
  const Objective objective{loss, none};
  Point point{std::move(start)};
  objective.evaluate(point);
  if (!std::isfinite(point.value))
    throw std::invalid_argument("The likelihood is zero at the start. Thresholds must rise.");
  Report report;
  if (options.max_iterations > 0) {
    ReducedNewton method(loss);
    descend(objective, nullptr, method, options, point, report);
    point.theta = report.theta;
    objective.evaluate(point);
  }
  report.theta = point.theta;
  report.loss = report.objective = point.loss;
  report.algorithm = Algorithm::newton;
  const Vector none_left = Vector::Zero(loss.structure.nuisance);
  StructuredFit fit{std::move(report), loss.reduce(*point.hessian, none_left, kFullAccuracy)};
  fit.report.passes = loss.problem.passes;
  return fit;
}

}  // namespace fastlogit
