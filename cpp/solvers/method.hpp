// A solver is one way to choose directions. The loop around it is in descent.hpp.
#pragma once

#include <memory>

#include "objective/objective.hpp"
#include "solvers/step_record.hpp"

namespace fastlogit {

// Whether the method's model is good enough for a last step that nothing checks. It is tested if it
// was right about the step before.
enum class Trust { never, if_tested, always };

// The gap from which the last step may be relied on for the rest, in tolerances. Should it gain
// nothing, the gap is still well below the hundred tolerances that would be a fault.
inline constexpr double kForesight = 30;

// The share of a coordinate's own curvature that is added to a model that has no ridge. Without it,
// rounding errors make long steps along flat directions look like gains.
inline constexpr double kLeastCurvature = 1e-13;

struct Proposal {
  Vector direction;
  double length = 1;        // of the first step to try along it
  bool adjustable = false;  // the line search may start from a better length, even a longer one
  bool traceable = true;    // after a bad first step, it may find the minimum along the line
  double slope = 0;         // the objective's change along it, to first order
  double decrease = 0;      // what the method's model of the objective expects of it
  double gap = 0;           // an estimate of the distance to the minimum, erring on the high side
  bool exact = false;       // it is from the exact Hessian, with no floor
  bool certified = false;   // a duality gap shows that the fit may end here
  Trust trust = Trust::never;
  Index products = 0;  // with the Hessian, that it took to find
  // The model has nearly flat directions, along which a quantized copy's errors would pass for
  // slopes.
  bool ill_conditioned = false;
};

class Method {
 public:
  virtual ~Method() = default;

  // The penalty is new. The point may not be evaluated yet.
  virtual void begin(const Point& point) = 0;
  // `enough` is the gap that will end the fit.
  virtual void propose(const Point& point, double enough, Proposal& out) = 0;
  virtual void before_step(const Point& point, const Proposal& proposal) = 0;
  virtual void after_step(const Point& from, const Point& to, double length) = 0;
  // Whether the last gap is confirmed: by a duality gap, by an exact Hessian, or by a predictable
  // record. If not, the next proposal uses a better model.
  virtual bool confirm(const Point& point, double enough) = 0;
  // After a failed line search: whether the next proposal will differ.
  virtual bool recover() = 0;

  StepRecord record;  // kept by the loop
};

// `thorough` says that exact Hessians are cheap.
std::unique_ptr<Method> make_lbfgs(const Objective& objective, bool thorough);
std::unique_ptr<Method> make_newton(const Objective& objective);
std::unique_ptr<Method> make_gradient_descent(const Objective& objective);
std::unique_ptr<Method> make_proximal_newton(const Objective& objective, bool thorough);

// Where rows are saturated the curvature vanishes, and a Newton step would be astronomical. With
// this as its least curvature, a coordinate moves no score by more than 10, or than ten times what
// it adds to that score now.
inline double curvature_floor(double slope, double theta, double max_abs) {
  return slope * max_abs / (10 + 10 * std::abs(theta) * max_abs);
}

}  // namespace fastlogit
