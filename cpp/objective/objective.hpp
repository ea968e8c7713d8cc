#pragma once

#include "objective/loss.hpp"
#include "objective/penalty.hpp"

namespace fastlogit {

struct Point {
  Vector theta;
  Vector gradient;  // of the loss and the L2 term; empty until evaluated
  double loss = 0, value = 0;
};

// The loss plus the penalty.
struct Objective {
  Loss& loss;
  Penalty penalty;

  void evaluate(Point& point) const {
    point.loss = loss.evaluate(point.theta, point.gradient);
    add_penalty(point);
  }

  // Brings an evaluated point along, without a pass over the data.
  void change_penalty(Penalty next, Point& point) {
    const bool evaluated = point.gradient.size() > 0;
    if (evaluated) point.gradient -= penalty.l2.cwiseProduct(point.theta);
    penalty = std::move(next);
    if (evaluated) add_penalty(point);
  }

  // out = theta + length * direction, with rounding errors kept inside the bounds.
  void step(const Vector& theta, const Vector& direction, double length, Vector& out) const {
    assign(out, theta + length * direction, loss.pool);
    if (!penalty.smooth()) out = out.cwiseMax(penalty.lower).cwiseMin(penalty.upper);
  }

  // Completes a point whose loss and gradient are the loss's own.
  void add_penalty(Point& point) const {
    point.value = point.loss + loss.pool.sum(point.theta.size(), [&](Range range) {
      const auto theta = part(point.theta, range);
      const auto l2_gradient = part(penalty.l2, range).cwiseProduct(theta);
      part(point.gradient, range) += l2_gradient;
      const double l1 = penalty.smooth() ? 0 : part(penalty.l1, range).dot(theta.cwiseAbs());
      return l2_gradient.dot(theta) / 2 + l1;
    });
  }
};

}  // namespace fastlogit
