#pragma once

#include "policy/l1.hpp"
#include "policy/steps.hpp"
#include "solvers/method.hpp"
#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {

// What a proximal Newton fit lends to its model. It outlasts the model.
struct L1Context {
  const Problem& problem;
  const Strategy& forced;
  HessianSchedule& schedule;
  const Indices& working;  // the working set, rising
};

// One way to model the loss's curvature on the working set, from step to step. It is made at a
// point, and its quadratic is ready at once.
class L1Model {
 public:
  explicit L1Model(L1Context context) : fit_(context) {}
  virtual ~L1Model() = default;

  // Whether it would serve another step as it is, so that a new working set would cost extra.
  virtual bool prefers_its_working_set() const { return false; }
  // Brings it to this point. `rechosen` says that the working set may have changed.
  virtual void update(const Point& point, bool rechosen) = 0;
  virtual Quadratic& quadratic() = 0;
  // Whether the quadratic is flat along the family's null space, as the loss is.
  virtual bool keeps_null_space() const { return true; }

  // Sets a proposal's gap and its marks of quality, given its decrease. `floored` says that some
  // curvature was raised.
  virtual void assess(Decreases decreases, bool floored, Proposal& proposal) const = 0;
  // `inner_cost` is what the step took to find.
  virtual void before_step(const Point& /*point*/, double /*decrease*/, double /*inner_cost*/) {}
  virtual void after_step(const Penalty&, const Point& /*from*/, const Point& /*to*/,
                          double /*length*/) {}

  struct Evidence {
    bool predictable;    // as in StepRecord
    bool exact_is_dear;  // an exact step would cost more than the fit has so far
  };
  enum class Verdict { confirmed, improved, needs_exact };
  // On the last gap. `improved` means that its next proposal will be better.
  virtual Verdict confirm(const Penalty& penalty, const Point& point, double enough,
                          Evidence evidence) = 0;
  // After a failed line search: whether its next proposal will differ.
  virtual bool recover() { return false; }

 protected:
  // The pair for a BFGS update of the loss's Hessian, unless the step is too short to tell.
  static std::optional<SecantPair> secant_pair(const Penalty& penalty, const Point& from,
                                               const Point& to, double decrease);

  const L1Context fit_;
};

inline std::optional<SecantPair> L1Model::secant_pair(const Penalty& penalty, const Point& from,
                                                      const Point& to, double decrease) {
  if (!(decrease > kImperceptibleGain * from.value)) return std::nullopt;
  Vector step = to.theta - from.theta;
  Vector change = to.gradient - from.gradient - penalty.l2.cwiseProduct(step);
  return SecantPair{std::move(step), std::move(change)};
}

}  // namespace fastlogit
