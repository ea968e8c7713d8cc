#include "solvers/screening.hpp"

#include "solvers/descent.hpp"
#include "solvers/working_set.hpp"

namespace fastlogit {
namespace {

constexpr Index kSpareColumns = 384;
// The copy is at most this share of X.
constexpr double kLargestShare = 0.25;

// Those of the coordinates, and any that a bound holds away from zero.
Indices columns_of(Indices coordinates, const Loss& loss, const Point& point) {
  for (Index at = 0; at < loss.size(); ++at) {
    if (point.theta[at] != 0) coordinates.push_back(at);
  }
  Indices columns;
  for (const Index at : coordinates) {
    if (at % loss.width() < loss.shape.columns) columns.push_back(at % loss.width());
  }
  std::sort(columns.begin(), columns.end());
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  return columns;
}

}  // namespace

bool Screening::suits(Loss& loss) {
  return loss.in_memory() && !loss.shape.sparse() &&
         kLargestShare * double(loss.shape.columns) > kSpareColumns;
}

void Screening::gather(RowLoss& loss, Indices columns, const Point& point) {
  columns_ = std::move(columns);
  coordinates_.clear();
  for (Index k = 0; k < loss.outputs; ++k) {
    for (const Index column : columns_) coordinates_.push_back(k * loss.width() + column);
    coordinates_.push_back((k + 1) * loss.width() - 1);
  }
  method_.reset();
  loss_.reset();
  loss_ = loss.on_columns(columns_);
  objective_ = std::make_unique<Objective>(Objective{*loss_, {}});
  method_ = make_proximal_newton(*objective_, false);
  point_ = {point.theta(coordinates_), {}};
}

bool Screening::solve(const Objective& objective, const Options& options, Point& point,
                      Report& report) {
  RowLoss& loss = *objective.loss.in_memory();
  if (point.gradient.size() == 0) objective.evaluate(point);
  for (bool solved = false;;) {
    KktCheck check(objective, point, 1);
    const Indices needed = columns_of(check.working_set(check.violators()), loss, point);
    bool covered = loss_ && std::ranges::includes(columns_, needed);
    if (solved && covered) return true;
    if (!covered) {
      const Index extra = std::max(check.free(), kSpareColumns);
      Indices columns = columns_of(check.working_set(extra), loss, point);
      if (double(columns.size()) > kLargestShare * double(loss.shape.columns)) return false;
      gather(loss, std::move(columns), point);
      covered = check.violators() <= extra;
    }

    // While violators are left out, the next set of columns matters more than accuracy.
    Options inner = options;
    if (!covered) inner.tolerance = std::max(options.tolerance, 1e-3);
    const Index iterations_before = report.iterations;
    objective_->change_penalty(objective.penalty.on(coordinates_), point_);
    descend(*objective_, *method_, inner, false, point_, report);
    report.passes +=
        std::exchange(loss_->passes, 0) * double(columns_.size()) / double(loss.shape.columns);
    point.theta(coordinates_) = report.theta;
    objective.evaluate(point);
    report.theta = point.theta;
    if (report.stop != Stop::converged && report.stop != Stop::rounding) return true;
    if (!covered && report.iterations == iterations_before) return false;
    solved = covered;
  }
}

}  // namespace fastlogit
