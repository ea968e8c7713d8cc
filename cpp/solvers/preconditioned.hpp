#pragma once

#include "solvers/preconditioner.hpp"

namespace fastlogit {

// Steps by the preconditioner alone. With the exact Hessian, this is Newton's method.
class Preconditioned : public Method {
 public:
  Preconditioned(const Objective& objective, HessianSchedule::Rows rows)
      : team_(objective.loss.team), preconditioner_(objective, rows) {}

  void begin(const Point& point) override { preconditioner_.begin(point); }

  void propose(const Point& point, double enough, Proposal& out) override {
    enough_ = enough;
    find_direction(point, preconditioner_.update(point), out.direction);
    preconditioner_.assess(point, out);
  }

  void before_step(const Point& point, const Proposal& proposal) override {
    preconditioner_.before_step(point, proposal, enough_);
  }
  void after_step(const Point&, const Point&, double length) override {
    preconditioner_.after_step(length);
  }
  bool confirm(const Point& point) override { return preconditioner_.confirm(point); }
  bool recover() override { return preconditioner_.recover(); }

 protected:
  virtual void find_direction(const Point& point, bool /*renewed*/, Vector& direction) {
    direction = -point.gradient;
    preconditioner_.apply(direction);
  }

  Team& team_;
  Preconditioner preconditioner_;

 private:
  double enough_ = 0;
};

}  // namespace fastlogit
