#pragma once

#include "linalg/cholesky.hpp"
#include "policy/hessian_schedule.hpp"
#include "solvers/method.hpp"

namespace fastlogit {

// An approximate inverse Hessian of a smooth objective. It starts as good as is nearly free, and
// moves up a level when slow progress has shown that the next one will repay its cost.
class Preconditioner {
 public:
  enum class Level { diagonal, class_blocks, full };

  Preconditioner(const Objective& objective, HessianSchedule::Rows rows);

  Level level() const { return level_; }
  void begin(const Point& point);
  // Brings it up to date. Returns whether it now knows more than earlier steps can tell.
  bool update(const Point& point);

  // Of the loss's last Hessian.
  Vector diagonal() const;
  void apply(Vector& vector) const;
  double inverse_norm(const Vector& vector) const;

  // Completes a proposal whose direction is set.
  void assess(const Point& point, Proposal& proposal);
  void before_step(const Point& point, const Proposal& proposal, double enough);
  void after_step(const Point& point, double length) { schedule_.after_step(point, length); }
  // Whether the duality gap is small enough.
  bool certifies(const Point& point, double enough) const;
  bool confirm(const Point& point, double enough, bool predictable);
  bool recover();

  // Slow progress ends in exact Newton steps: by the Hessian itself if that is affordable, and
  // until then by products with it.
  void escalate_if_slow();
  bool needs_products() const { return needs_products_; }
  void count_products(Index count);
  // Of a point with this gradient, given the decrease that the preconditioner expects.
  double gap_estimate(const Vector& gradient, double decrease) const;

 private:
  void set_level(Level level);
  void make_exact(bool lasting);
  bool exact() const { return level_ == Level::full && schedule_.exact(); }
  double duality_gap(const Vector& gradient) const;
  Level next_level() const;
  bool looks_correlated() const;
  template <class Use>
  void for_blocks(Use use) const;
  double cost(Level level) const;
  void factor(const Point& point);
  void factor_diagonal(const Point& point);
  double raised(const Point& point, Index at, Index column, double own);
  void centre_classes(Vector& vector) const;

  const Objective& objective_;
  Loss& loss_;
  HessianSchedule schedule_;
  Level level_ = Level::diagonal;
  bool undecided_ = false, fresh_ = false, ill_conditioned_ = false;
  bool new_level_ = true, factored_ = false, needs_products_ = false;
  Index steps_ = 0;  // under this penalty
  std::atomic<bool> floored_ = false;
  std::vector<double> decreases_;  // at this level, under this penalty
  Curvature curvature_;
  std::vector<Cholesky> factors_;
  Vector means_;    // of the columns, weighted by curvature
  Vector inverse_;  // the diagonal level: of the centred columns' curvatures
  Vector bound_weights_;
};

}  // namespace fastlogit
