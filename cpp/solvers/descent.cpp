#include "solvers/descent.hpp"

#include "solvers/line_search.hpp"

namespace fastlogit {
namespace {

// All relative to the objective.
constexpr double kPolished = 1e-19;  // coefficients then have about ten digits
constexpr double kSmall = 1e-8;      // a step that gains less should hardly move the scores
constexpr double kFlat = 1e-18;      // no outlier within the accepted range hides a gain this deep
constexpr double kNoise = 1e-14;     // from here on, rounding may prevent further progress
constexpr double kNothing = 1e-28;

// A small gap means little while a step still moves some score a long way: the curvature of an
// extreme or separated row hides what the other rows have to gain.
bool moves_far(const Loss& loss, const Vector& theta, const Vector& direction) {
  for (Index k = 0; k < loss.outputs; ++k) {
    const auto step = direction.segment(k * loss.width(), loss.width()).array().abs();
    const auto size = theta.segment(k * loss.width(), loss.width()).array().abs();
    if ((step * loss.scaling.reach.array() > 0.5 && step > 1e-3 * size).any()) return true;
  }
  return false;
}

}  // namespace

void descend(const Objective& objective, Method& method, const Options& options, bool polish,
             Point& point, Report& report) {
  method.begin(point);
  if (point.gradient.size() == 0) objective.evaluate(point);
  if (report.history.empty()) report.history.push_back(point.value);
  const double target = polish ? std::min(options.tolerance, kPolished) : options.tolerance;

  Point next;
  Proposal proposal;
  double lowest_decrease = kInfinity, last_gap = 0, length = 0;
  bool far = false;
  for (int idle = 0;;) {
    if (point.value <= options.separated_below) {
      report.stop = Stop::separated;
      report.gap = 1;
      break;
    }
    method.propose(point, target * point.value, proposal);
    const double gap = report.gap = proposal.gap / point.value;
    const double decrease = proposal.decrease / point.value;
    far = !options.rough && gap <= 30 * std::max(options.tolerance, kSmall) &&
          moves_far(objective.loss, point.theta, proposal.direction);
    report.runaway = decrease <= kSmall && (far || report.runaway);
    const bool acceptable = gap <= options.tolerance && !far;

    if (decrease < lowest_decrease / 2 || !(acceptable || decrease <= kNoise)) {
      idle = 0;
      lowest_decrease = decrease;
    }
    // The last step, which needs no pass, is expected to gain as much as the one before it did.
    const bool foreseen = proposal.trust == Trust::if_tested && length == 1 && !polish &&
                          gap <= 30 * target && 3 * gap * gap <= target * last_gap &&
                          std::isfinite(last_gap);
    if (foreseen) report.gap = std::min(gap, 3 * gap * gap / last_gap);
    const bool settled = far ? decrease <= kFlat : gap <= target || foreseen;
    if (settled || decrease <= kNothing || ++idle > (far ? 50 : 10)) {
      if (!options.rough && !method.confirm(point)) continue;
      report.stop = report.gap <= options.tolerance ? Stop::converged : Stop::rounding;
      break;
    }
    if (report.iterations >= options.max_iterations) {
      report.stop = acceptable ? Stop::converged : Stop::max_iterations;
      break;
    }

    last_gap = gap;
    method.before_step(point, proposal);
    length = line_search(objective, point, proposal, next);
    if (length == 0) {
      objective.evaluate(point);  // the loss must be back at this point
      if (method.recover()) continue;
      report.stop = acceptable                 ? Stop::converged
                    : decrease <= 1e4 * kNoise ? Stop::rounding
                                               : Stop::stalled;
      break;
    }
    method.after_step(point, next, length);
    std::swap(point, next);
    report.history.push_back(point.value);
    ++report.iterations;
    if (options.progress) options.progress(report.iterations, point.value, gap);
  }

  report.theta = point.theta;
  report.loss = point.loss;
  report.objective = point.value;
  const bool trusted =
      proposal.trust == Trust::always || (proposal.trust == Trust::if_tested && length >= 1);
  if (report.stop != Stop::converged || !trusted || far) return;
  // The step in hand gains digits for no pass.
  objective.step(point.theta, proposal.direction, 1, report.theta);
  const Vector step = report.theta - point.theta;
  report.objective -= proposal.decrease;
  report.loss -= proposal.decrease + objective.penalty.l1_change(point.theta, report.theta) +
                 step.cwiseProduct(objective.penalty.l2).dot(point.theta + step / 2);
}

}  // namespace fastlogit
