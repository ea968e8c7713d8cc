#pragma once

#include "policy/hessian_schedule.hpp"
#include "solvers/preconditioners/preconditioner.hpp"

namespace fastlogit {

// Keeps a fit supplied with preconditioners, of the kinds and at the times that the policy says.
// Slow progress ends in exact Newton steps: by the Hessian itself if that is affordable, and until
// then by products with it.
class AdaptivePreconditioner {
 public:
  AdaptivePreconditioner(const Loss& loss, HessianRows rows, const Strategy& forced);

  // The loss or the penalty is new.
  void begin(const Loss& loss, const Point& point);
  std::optional<CurvatureRequest> expected() const;

  struct Update {
    bool rebuilt;           // from this point's Hessian
    bool discards_history;  // it now knows more than earlier steps can tell
  };
  // Afterwards `current` is of the chosen kind, and holds for this point.
  Update update(const Penalty& penalty, const Point& point);
  const Preconditioner& current() const {
    assert(current_);
    return *current_;
  }
  // Its solve, without the directions that change nothing.
  void apply(Vector& vector) const;

  PreconditionerKind kind() const { return kind_; }
  bool exact() const { return kind_ == PreconditionerKind::full && schedule_.exact(); }
  bool needs_products() const { return needs_products_; }

  // `to_fall` is the factor by which the gap must still fall.
  void before_step(const Point& point, double decrease, double to_fall);
  void after_step(const Point& point, double length);
  void escalate_if_slow();
  // Before a step that took this many products to find. It may buy a better preconditioner, so it
  // is not for a proposal that ends the fit.
  void count_products(Index count);
  // As in Method.
  bool confirm(const Penalty& penalty, const Point& point, bool predictable);
  bool recover();

 private:
  void choose(PreconditionerKind kind);
  void make_exact(bool lasting);
  void rebuild(const Penalty& penalty, const Point& point);
  void refactor(const Penalty& penalty, const Point& point);

  const Problem& problem_;
  const Strategy forced_;
  HessianSchedule schedule_;
  PreconditionerKind kind_;                  // `current_` follows at the next update
  std::unique_ptr<Preconditioner> current_;  // null until the first
  bool wants_probe_;
  bool needs_products_ = false;
  bool old_floors_ = false;        // `current_` holds the curvature floors of an earlier point
  double spent_since_factor_ = 0;  // on steps and products
  // What has happened since the last update.
  bool new_kind_ = true, new_penalty_ = true;
  Index steps_ = 0;                // under this penalty
  std::vector<double> decreases_;  // of this kind, under this penalty
};

}  // namespace fastlogit
