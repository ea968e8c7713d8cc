#pragma once

#include <deque>

#include "linalg/conjugate_gradients.hpp"
#include "solvers/proximal/l1_model.hpp"

namespace fastlogit {

// The Hessian's diagonal with BFGS updates. It needs neither the columns nor a Gram matrix.
class SecantModel final : public L1Model {
 public:
  SecantModel(L1Context context, const Point& point) : L1Model(context) {
    fit_.schedule.choose({});
    update(point, true);
  }

  void update(const Point& point, bool) override {
    if (fit_.schedule.due())
      diagonal_ = point.hessian->compute(fit_.schedule.take_request(point))[0].col(0).cwiseMax(0);
    quadratic_ = secant_quadratic(diagonal_, pairs_, fit_.working);
  }

  Quadratic& quadratic() override { return *quadratic_; }
  bool keeps_null_space() const override { return false; }

  void assess(Decreases, bool, Proposal& proposal) const override {
    proposal.gap = caution_ * proposal.decrease;
    proposal.ill_conditioned = true;  // for all that it knows
    proposal.exact = false;
    proposal.trust = Trust::if_tested;
  }

  void before_step(const Point& point, double decrease, double inner_cost) override {
    fit_.schedule.before_step(point, decrease_ = decrease, inner_cost);
  }

  void after_step(const Penalty& penalty, const Point& from, const Point& to,
                  double length) override {
    fit_.schedule.after_step(to, length);
    auto pair = secant_pair(penalty, from, to, decrease_);
    if (pair && pair->step.dot(pair->change) > 0) pairs_.push_back(std::move(*pair));
    if (pairs_.size() > kSecantPairs) pairs_.pop_front();
  }

  // Newton's decrease ignores the kinks ahead, so it may be too large, and there is a limit to the
  // caution that it can ask for.
  Verdict confirm(const Penalty& penalty, const Point& point, double enough,
                  Evidence evidence) override {
    if (!evidence.exact_is_dear) return Verdict::needs_exact;
    const double most = kForesight * enough;
    if (newton_decrease(penalty, point, most) <= most || caution_ >= kMostCaution)
      return Verdict::confirmed;
    caution_ *= kCautionGrowth;
    return Verdict::improved;
  }

  bool recover() override {
    const bool had_pairs = !std::exchange(pairs_, {}).empty();
    return fit_.schedule.improve() || had_pairs;
  }

 private:
  // On the free coordinates, by conjugate gradients that stop once it has passed `most`.
  double newton_decrease(const Penalty& penalty, const Point& point, double most) const {
    constexpr Index kMostProducts = 100;
    constexpr double kFlatShare = 1e-8, kShareLeft = 1e-2;
    Vector inverse = Vector::Zero(point.theta.size()), negative_gradient = inverse;
    for (const Index at : fit_.working) {
      if (penalty.pins(at, point.theta[at]) || !(diagonal_[at] + penalty.l2[at] > kTiny)) continue;
      inverse[at] = 1 / (diagonal_[at] + penalty.l2[at]);
      negative_gradient[at] = -point.gradient[at] - std::copysign(penalty.l1[at], point.theta[at]);
    }
    ConjugateGradients solver(
        [&](const Vector& v) -> Vector {
          return point.hessian->times(v) + penalty.l2.cwiseProduct(v);
        },
        [&](const Vector& v) -> Vector { return inverse.cwiseProduct(v); }, negative_gradient,
        kFlatShare);
    const double first = solver.remaining();
    while (solver.iterate() && solver.products < kMostProducts && solver.gain <= most &&
           solver.remaining() > kShareLeft * first) {
    }
    return solver.gain;
  }

  // The gap is taken as this many decreases, for the flat directions that the model overlooks.
  static constexpr double kFirstCaution = 1e4, kCautionGrowth = 100, kMostCaution = 1e8;
  double caution_ = kFirstCaution;
  double decrease_ = 0;  // of the step under way
  Vector diagonal_;
  std::deque<SecantPair> pairs_;
  std::unique_ptr<Quadratic> quadratic_;
};

}  // namespace fastlogit
