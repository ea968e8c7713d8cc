#pragma once

#include "objective/loss.hpp"
#include "objective/penalty.hpp"

namespace fastlogit {

struct Point {
  Vector theta;
  Vector gradient = {};  // of the loss and the L2 term; empty until evaluated
  double loss = 0, value = 0;
  std::shared_ptr<Hessian> hessian = {};  // of the loss

  bool evaluated() const { return gradient.size() > 0; }
};

// A loss plus a penalty. It owns neither.
struct Objective {
  Loss& loss;
  const Penalty& penalty;

  const Problem& problem() const { return loss.problem; }

  void evaluate(Point& point, const std::optional<CurvatureRequest>& expected = {}) const {
    // They are let go first, so that their memory can be used again.
    point.hessian.reset();
    point.gradient = Vector();
    Evaluation found = loss.evaluate(point.theta, expected);
    point.loss = found.loss;
    point.gradient = std::move(found.gradient);
    point.hessian = std::move(found.hessian);
    add_penalty(point);
  }

  // Brings a point along from another penalty, without a pass over the data.
  void change_from(const Penalty& before, Point& point) const {
    if (!point.evaluated()) return;
    point.gradient -= before.l2.cwiseProduct(point.theta);
    add_penalty(point);
  }

  // out = theta + length * direction, with rounding errors kept inside the bounds.
  void step(const Vector& theta, const Vector& direction, double length, Vector& out) const {
    assign(out, theta + length * direction, problem().pool);
    if (!penalty.smooth()) out = out.cwiseMax(penalty.lower).cwiseMin(penalty.upper);
  }

  // Completes a point whose loss and gradient are the loss's own.
  void add_penalty(Point& point) const {
    assert(point.gradient.size() == penalty.l2.size());
    point.value = point.loss + problem().pool.sum(point.theta.size(), [&](Range range) {
      const auto theta = part(point.theta, range);
      const auto l2_gradient = part(penalty.l2, range).cwiseProduct(theta);
      part(point.gradient, range) += l2_gradient;
      const double l1 = penalty.smooth() ? 0 : part(penalty.l1, range).dot(theta.cwiseAbs());
      return l2_gradient.dot(theta) / 2 + l1;
    });
  }
};

}  // namespace fastlogit
