#include "solvers/preconditioners/adaptive.hpp"

#include "objective/null_space.hpp"
#include "policy/preconditioning.hpp"
#include "solvers/preconditioners/correlation_probe.hpp"

namespace fastlogit {

AdaptivePreconditioner::AdaptivePreconditioner(const Loss& loss, HessianRows rows,
                                               const Strategy& forced)
    : problem_(loss.problem),
      forced_(forced),
      schedule_(loss, rows, forced),
      kind_(rows == HessianRows::all_at_every_step ? PreconditionerKind::full
                                                   : first_preconditioner(schedule_, forced)),
      wants_probe_(suits_probing(kind_, schedule_, forced)) {
  choose(kind_);
}

void AdaptivePreconditioner::choose(PreconditionerKind kind) {
  kind_ = kind;
  new_kind_ = true;
  decreases_.clear();
  schedule_.choose(hessian_parts(kind, problem_, schedule_.work()));
}

void AdaptivePreconditioner::begin(const Loss& loss, const Point& point) {
  new_penalty_ = true;
  needs_products_ = turns_to_products(0, forced_);
  decreases_.clear();
  steps_ = 0;
  schedule_.restart(loss);
  if (point.evaluated()) return;
  // The loss itself may be new.
  if (current_ && outlasts_warm_up(kind_, problem_.scaling, forced_)) {
    new_kind_ = true;
    schedule_.keep();
  } else {
    choose(kind_);
  }
}

std::optional<CurvatureRequest> AdaptivePreconditioner::expected() const {
  return wants_probe_ ? probe_request(schedule_.work()) : schedule_.upcoming();
}

void AdaptivePreconditioner::rebuild(const Penalty& penalty, const Point& point) {
  const bool cold = !current_ && problem_.layout.only_intercepts(point.theta);
  const bool alike = shares_first_block(kind_, schedule_.work(), cold, forced_);
  current_.reset();  // two might not fit the memory
  old_floors_ = false;
  spent_since_factor_ = 0;
  current_ = make_preconditioner(kind_, schedule_.take_request(point, alike), problem_, penalty,
                                 point, forced_);
}

void AdaptivePreconditioner::refactor(const Penalty& penalty, const Point& point) {
  current_->factor(penalty, point);
  schedule_.charge(schedule_.refactoring_cost());
  old_floors_ = false;
  spent_since_factor_ = 0;
}

AdaptivePreconditioner::Update AdaptivePreconditioner::update(const Penalty& penalty,
                                                              const Point& point) {
  if (std::exchange(wants_probe_, false) &&
      is_correlated(schedule_.work(), probe_correlation(schedule_.work(), penalty, point))) {
    choose(next_preconditioner(kind_, schedule_, forced_).kind);
  }
  bool rebuilt = schedule_.due();
  if (rebuilt) {
    rebuild(penalty, point);
  } else if (new_penalty_ || (old_floors_ && renews_floors(spent_since_factor_, schedule_))) {
    refactor(penalty, point);
  }
  if (current_->ill_conditioned() && schedule_.raise_precision()) {
    rebuild(penalty, point);
    rebuilt = true;
  }
  assert(!schedule_.due());
  new_penalty_ = false;
  const bool informs = rebuilt && !has_diagonal_part(kind_);
  return {rebuilt, std::exchange(new_kind_, false) || informs};
}

void AdaptivePreconditioner::apply(Vector& vector) const {
  current().solve(vector);
  NullSpace(problem_).remove_from(vector);
}

void AdaptivePreconditioner::before_step(const Point& point, double decrease, double to_fall) {
  decreases_.push_back(decrease);
  const Promotion next = next_preconditioner(kind_, schedule_, forced_);
  if (is_worth_promoting(decreases_, to_fall, next.cost / iteration_cost(schedule_.work())))
    choose(next.kind);
  schedule_.before_step(point, decrease);
  schedule_.charge(schedule_.solving_cost());
  spent_since_factor_ += step_cost(schedule_.work()) + schedule_.solving_cost();
  if (kind_ == PreconditionerKind::output_blocks &&
      !is_worth_rebuilding(decreases_, to_fall,
                           schedule_.next_cost() / iteration_cost(schedule_.work())))
    schedule_.postpone();
}

void AdaptivePreconditioner::after_step(const Point& point, double length) {
  schedule_.after_step(point, length);
  old_floors_ = current_->floored();
}

void AdaptivePreconditioner::make_exact(bool lasting) {
  choose(PreconditionerKind::full);
  schedule_.make_exact(lasting);
  needs_products_ = false;
}

void AdaptivePreconditioner::escalate_if_slow() {
  if (exact()) return;
  if (schedule_.overspent(exact_hessian_cost(schedule_.work(), forced_))) return make_exact(true);
  if (turns_to_products(++steps_, forced_)) needs_products_ = true;
}

void AdaptivePreconditioner::count_products(Index count) {
  const double cost = double(count) * (step_cost(schedule_.work()) + schedule_.solving_cost());
  schedule_.discount(kSpendingKept);
  schedule_.charge(cost);
  spent_since_factor_ += cost;
  const Upgrade upgrade = upgrade_for_products(kind_, cost, schedule_, forced_);
  if (upgrade == Upgrade::promotion) choose(next_preconditioner(kind_, schedule_, forced_).kind);
  if (upgrade == Upgrade::rebuild) schedule_.renew();
}

bool AdaptivePreconditioner::confirm(const Penalty& penalty, const Point& point, bool predictable) {
  if (needs_products_ || exact() || (predictable && kind_ == PreconditionerKind::full)) {
    if (schedule_.renew_if_moved(point, penalty)) return false;
    if (!old_floors_) return true;
    // The floors of an earlier point overrate the curvature here, and so underrate the gap.
    refactor(penalty, point);
    return false;
  }
  if (confirms_by_hessian(kind_, schedule_, forced_)) {
    make_exact(false);
  } else {
    needs_products_ = true;
  }
  return false;
}

bool AdaptivePreconditioner::recover() {
  if (const Promotion next = next_preconditioner(kind_, schedule_, forced_);
      next.cost < kInfinity) {
    choose(next.kind);
    return true;
  }
  if (schedule_.improve()) return true;
  return kind_ != PreconditionerKind::full && !std::exchange(needs_products_, true);
}

}  // namespace fastlogit
