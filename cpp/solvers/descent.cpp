#include "solvers/descent.hpp"

#include <optional>

#include "solvers/line_search.hpp"
#include "solvers/stopping.hpp"

namespace fastlogit {
namespace {

// Long inner solves count as several iterations, so that the limit on those bounds the work.
constexpr Index kProductsPerIteration = 50;
// Each proposal at one point should come from a better model, and a method has only a few of those.
constexpr int kMostProposalsAtAPoint = 64;

// The step in hand gains digits for no further pass.
void take_last_step(const Objective& objective, const Point& point, const Proposal& proposal,
                    Report& report) {
  objective.step(point.theta, proposal.direction, 1, report.theta);
  const Vector step = report.theta - point.theta;
  report.objective -= proposal.decrease;
  report.loss -= proposal.decrease + objective.penalty.l1_change(point.theta, report.theta) +
                 step.cwiseProduct(objective.penalty.l2).dot(point.theta + step / 2);
}

// Steps until a stop, and returns the last proposal if it may be taken unchecked.
std::optional<Proposal> iterate(const Objective& objective, Method& method, const Options& options,
                                Point& point, Report& report) {
  const Penalty& penalty = objective.penalty;
  Stopping stopping(objective.loss, method.record, options);
  Point next;
  Proposal proposal;
  const auto confirmed = [&] {
    return options.rough || method.confirm(penalty, point, stopping.certain() * point.value);
  };
  for (int proposals = 0;; ++proposals) {
    if (point.value <= options.separated_below) {
      report.stop = Stop::separated;
      report.gap = 1;
      break;
    }
    if (proposals > kMostProposalsAtAPoint) {
      report.stop = Stop::stalled;
      break;
    }
    method.propose(penalty, point, stopping.target() * point.value, proposal);
    method.record.proposed(proposal.decrease);
    // A quantized copy has misled the method, if anything has.
    if (objective.loss.traits.quantized && method.record.erratic()) break;
    const bool exhausted = report.iterations >= options.max_iterations;
    if (stopping.judge(point, proposal, report) || (exhausted && stopping.acceptable())) {
      if (!confirmed()) continue;
      report.stop = report.gap <= options.tolerance ? Stop::converged : Stop::rounding;
      break;
    }
    if (exhausted) {
      report.stop = Stop::max_iterations;
      break;
    }

    method.before_step(point, proposal);
    point.hessian.reset();  // the next point's takes its memory
    const double length = line_search(objective, point, proposal, method, options.strategy, next);
    stopping.after_step(length);
    if (length < proposal.longest) method.record.stepped(length);
    if (length == 0) {
      next = {};
      objective.evaluate(point);
      if (method.recover()) continue;
      report.stop = stopping.without_a_step();
      if (report.stop != Stop::stalled && !confirmed()) continue;
      break;
    }
    method.after_step(penalty, point, next, length);
    std::swap(point, next);
    proposals = 0;
    report.iterations = std::min(report.iterations + 1 + proposal.products / kProductsPerIteration,
                                 options.max_iterations);
    report.history.resize(report.iterations + 1, point.value);
    if (options.progress) options.progress(report.iterations, point.value, report.gap);
  }
  if (report.stop != Stop::converged || !stopping.trusts(proposal)) return std::nullopt;
  return proposal;
}

}  // namespace

void descend(const Objective& objective, Loss* approximation, Method& method,
             const Options& options, Point& point, Report& report) {
  const Objective first{approximation ? *approximation : objective.loss, objective.penalty};
  method.record.new_penalty();
  method.begin(first, point);
  if (approximation || !point.evaluated()) first.evaluate(point, method.expected());
  if (report.history.empty()) report.history.push_back(point.value);

  if (approximation) {
    Options rough = options;
    rough.rough = true;
    rough.polish = false;
    rough.max_iterations = options.max_iterations / 2;
    iterate(first, method, rough, point, report);
    // The method goes on with what it has learnt, and only X itself decides when to stop.
    objective.evaluate(point, method.expected());
    const double error = report.history.back() - point.value;
    for (double& value : report.history) value -= error;
  }
  const auto last = iterate(objective, method, options, point, report);
  report.theta = point.theta;
  report.loss = point.loss;
  report.objective = point.value;
  if (last) take_last_step(objective, point, *last, report);
}

}  // namespace fastlogit
