#pragma once

#include "solvers/preconditioners/preconditioner.hpp"

namespace fastlogit {

// Steps by the preconditioner alone. With the exact Hessian, this is Newton's method.
class Preconditioned : public Method {
 public:
  Preconditioned(const Objective& objective, HessianSchedule::Rows rows)
      : objective_(objective), pool_(objective.loss.pool), preconditioner_(objective, rows) {}

  void begin(const Point& point) override { preconditioner_.begin(point); }
  void propose(const Point& point, double enough, Proposal& out) override;

  void before_step(const Point& point, const Proposal& proposal) override {
    preconditioner_.before_step(point, proposal, enough_);
  }
  void after_step(const Point&, const Point& to, double length) override {
    preconditioner_.after_step(to, length);
  }
  bool confirm(const Point& point, double enough) override {
    return preconditioner_.confirm(point, enough, record.predictable());
  }
  bool recover() override { return preconditioner_.recover(); }

 protected:
  virtual void find_direction(const Point& point, bool /*renewed*/, Vector& direction) {
    direction = -point.gradient;
    preconditioner_.apply(direction);
  }

  const Objective& objective_;
  ThreadPool& pool_;
  Preconditioner preconditioner_;

 private:
  void propose_truncated_newton(const Point& point, Proposal& out);

  double enough_ = 0;
};

}  // namespace fastlogit
