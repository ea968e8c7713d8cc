#pragma once

#include <deque>

#include "linalg/conjugate_gradients.hpp"
#include "policy/preconditioning.hpp"
#include "solvers/proximal/l1_model.hpp"
#include "solvers/proximal/secant_quadratic.hpp"

namespace fastlogit {

// The Hessian's diagonal with BFGS updates, and on a table of factors a block for the commonest
// columns too. It needs neither the columns nor a Gram matrix of the working set.
class SecantModel final : public L1Model {
 public:
  SecantModel(L1Context context, const Point& point) : L1Model(context) {
    const Workload& work = fit_.schedule.work();
    fit_.schedule.choose(work.shape.factors ? common_parts(fit_.problem, work) : HessianParts());
    if (work.shape.factors) caution_ = kTableCaution;
    update(point, true);
  }

  void update(const Point& point, bool) override {
    if (fit_.schedule.due()) rebuild(point);
    quadratic_ = secant_quadratic(base_, pairs_, fit_.working);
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
  void rebuild(const Point& point) {
    const CurvatureRequest request = fit_.schedule.take_request(point);
    Curvature found = point.hessian->compute(request);
    base_ = {found.back().col(0).cwiseMax(0), request.blocks, {}};
    found.pop_back();
    base_.hessians = std::move(found);
    for (std::size_t b = 0; b < base_.blocks.size(); ++b) {
      auto own = base_.hessians[b].diagonal();
      own = own.cwiseMax(kLeastSampledShare * base_.diagonal(base_.blocks[b]));
      base_.diagonal(base_.blocks[b]) = own;
    }
  }

  // On the free coordinates, by conjugate gradients that stop once it has passed `most`.
  double newton_decrease(const Penalty& penalty, const Point& point, double most) const {
    constexpr Index kMostProducts = 100;
    constexpr double kFlatShare = 1e-8, kShareLeft = 1e-2;
    Vector inverse = Vector::Zero(point.theta.size()), negative_gradient = inverse;
    for (const Index at : fit_.working) {
      if (penalty.pins(at, point.theta[at]) || !(base_.diagonal[at] + penalty.l2[at] > kTiny))
        continue;
      inverse[at] = 1 / (base_.diagonal[at] + penalty.l2[at]);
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
  static constexpr double kFirstCaution = 1e4, kTableCaution = 30, kCautionGrowth = 100,
                          kMostCaution = 1e8;
  double caution_ = kFirstCaution;
  double decrease_ = 0;  // of the step under way
  SecantBase base_;
  std::deque<SecantPair> pairs_;
  std::unique_ptr<Quadratic> quadratic_;
};

}  // namespace fastlogit
