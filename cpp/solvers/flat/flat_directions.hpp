#pragma once

#include "policy/flat.hpp"
#include "solvers/method.hpp"

namespace fastlogit {

// Keeps a method from stopping short along directions that are too flat for a float64 Hessian.
//
// They arise where some rows are many orders of magnitude larger than the rest, and a combination
// of columns or of classes cancels in all the large ones. Every model of the curvature then
// overrates that direction, so its decrease can be tiny while much is left to gain. Unless the
// method has ruled that out, its claim of convergence is checked by Newton's step on a
// RefinedCholesky. If that finds more, such steps finish the fit, with any penalty and bounds.
// Where they can move only some of the coordinates, they take turns with the method.
//
// Without a penalty, separated rows lose their curvature too, and leave directions that have no end
// and are mostly rounding error. So the search is put on hold when there is a sign of that: the
// columns themselves are not flat, or its steps bring no gain. A few huge rows can give both signs
// falsely, so the hold is lifted each time that a search falls due in a fit that has stalled.
class FlatDirections final : public Method {
 public:
  FlatDirections(Loss& loss, std::unique_ptr<Method> usual)
      : loss_(loss), usual_(std::move(usual)) {}

  void begin(const Objective& objective, const Point& point) override;
  std::optional<CurvatureRequest> expected() const override;
  void propose(const Penalty& penalty, const Point& point, double enough, Proposal& out) override;
  void before_step(const Point& point, const Proposal& proposal) override;
  void after_step(const Penalty& penalty, const Point& from, const Point& to,
                  double length) override;
  bool confirm(const Penalty& penalty, const Point& point, double enough) override;
  bool recover() override;

 private:
  // Proposes Newton's step on these coordinates, and returns whether flat directions
  // make such steps worth their price. `early` says that the usual method could still go on.
  bool propose_refined(const Indices& coordinates, const Penalty& penalty, const Point& point,
                       double enough, bool early, Proposal& out) const;
  bool propose_on_weak(const Penalty& penalty, const Point& point, double enough,
                       Proposal& out) const;
  // Sets `search_`, which is empty if there is nothing to look for.
  void choose_search(const Penalty& penalty, const Point& point, double enough, bool singular);
  bool are_columns_flat(const Penalty& penalty, double enough);
  bool has_stalled() const { return doubtful_steps_ >= kStalledSteps; }
  void hand_back(const Penalty& penalty, const Point& point);

  Loss& loss_;
  std::unique_ptr<Method> usual_;
  FlatSearch search_;
  std::optional<bool> columns_are_flat_;  // found once, if some coefficients have no penalty
  bool refining_ = false;                 // the steps are its own, and not the usual method's
  bool stepped_ = false;                  // since it took over
  double whole_decrease_ = 0;             // that its last step on the whole search promised
  bool was_cut_ = false;                  // the last step, by the line search
  // What the usual method's last proposal showed.
  bool flat_ruled_out_ = false, met_small_pivot_ = false;
  // Its steps under this penalty that did not rule out a flat direction: now, and at the last
  // search.
  Index doubtful_steps_ = 0, searched_at_ = 0;
  bool search_now_ = false;
  Index fruitless_steps_ = 0;    // its own, in a row, that gained less than the tolerance
  std::optional<bool> on_hold_;  // undecided until the first search without a penalty
  double enough_ = 0;            // at the last proposal
  bool failed_ = false;          // the usual method has run out of steps to try, under this penalty
};

}  // namespace fastlogit
