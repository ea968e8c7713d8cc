#pragma once

#include "solvers/method.hpp"
#include "solvers/preconditioners/adaptive.hpp"

namespace fastlogit {

// Steps by the preconditioner alone. With the exact Hessian, this is Newton's method.
class Preconditioned : public Method {
 public:
  Preconditioned(const Loss& loss, HessianRows rows, const Strategy& forced)
      : problem_(loss.problem),
        pool_(problem_.pool),
        forced_(forced),
        preconditioner_(loss, rows, forced) {}

  void begin(const Objective& objective, const Point& point) override;
  std::optional<CurvatureRequest> expected() const override { return preconditioner_.expected(); }
  void propose(const Penalty& penalty, const Point& point, double enough, Proposal& out) override;
  void before_step(const Point& point, const Proposal& proposal) override;
  void after_step(const Penalty&, const Point&, const Point& to, double length) override {
    preconditioner_.after_step(to, length);
  }
  bool confirm(const Penalty& penalty, const Point& point, double enough) override {
    return certifies(point, enough) ||
           preconditioner_.confirm(penalty, point, record.predictable());
  }
  bool recover() override { return preconditioner_.recover(); }

 protected:
  virtual void find_direction(const Point& point, bool /*discards_history*/, Vector& direction) {
    direction = -point.gradient;
    preconditioner_.apply(direction);
  }

  const Problem& problem_;
  ThreadPool& pool_;
  const Strategy forced_;
  AdaptivePreconditioner preconditioner_;

 private:
  void assess(const Point& point, bool fresh_hessian, Proposal& proposal) const;
  void propose_truncated_newton(const Penalty& penalty, const Point& point, Proposal& out);

  double duality_gap(const Vector& gradient) const;
  bool certifies(const Point& point, double enough) const;
  // Of a point with this gradient, given the decrease that the preconditioner expects.
  double gap_estimate(const Vector& gradient, double decrease) const;

  Vector dual_weights_;  // 1 / (2 l2), and zero for the intercepts
  double enough_ = 0;    // at the last proposal
};

}  // namespace fastlogit
