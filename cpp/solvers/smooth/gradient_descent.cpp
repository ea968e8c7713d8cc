#include "solvers/smooth/preconditioned.hpp"

namespace fastlogit {
namespace {

// Steps down the gradient of the standardised problem. The preconditioner only measures the gap.
class GradientDescent final : public Preconditioned {
 public:
  GradientDescent(const Loss& loss, const Strategy& forced)
      : Preconditioned(loss, HessianRows::sampled, forced) {}

  void propose(const Penalty& penalty, const Point& point, double enough, Proposal& out) override {
    Preconditioned::propose(penalty, point, enough, out);
    out.length = 1;
    out.adjustable = out.traceable = false;
    out.trust = Trust::never;
    if (rate_ == 0) rate_ = 1 / point.value;
    // The driver also reads the direction, for scores that are still far from settled.
    if (out.gap <= enough) return;
    out.direction = -rate_ * point.gradient;
    out.slope = dot(point.gradient, out.direction, pool_);
  }

  // The rate grows until the line search cuts it back.
  void after_step(const Penalty&, const Point&, const Point&, double length) override {
    rate_ *= kGrowth * length;
  }

 private:
  static constexpr double kGrowth = 1.5;
  double rate_ = 0;
};

}  // namespace

std::unique_ptr<Method> make_gradient_descent(const Loss& loss, const Strategy& forced) {
  return std::make_unique<GradientDescent>(loss, forced);
}

}  // namespace fastlogit
