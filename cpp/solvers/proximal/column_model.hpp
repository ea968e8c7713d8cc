#pragma once

#include <numeric>

#include "solvers/proximal/column_quadratic.hpp"
#include "solvers/proximal/l1_model.hpp"

namespace fastlogit {

// The exact Hessian at every step, as products with the data's own columns.
class ColumnModel final : public L1Model {
 public:
  ColumnModel(L1Context context, ColumnStore& store, bool quantized, const Point& point)
      : L1Model(context), store_(store), quantized_(quantized) {
    update(point, true);
  }

  void update(const Point& point, bool) override {
    const RowHessian& hessian = *point.hessian->in_memory();
    quadratic_.reset();  // it uses the store's scratch
    store_.require(fit_.working);
    switch (fit_.problem.family.traits.row_curvature) {
      case RowCurvature::scalar:
        quadratic_ =
            (quantized_ ? quantized_columns : scalar_columns)(hessian, store_, fit_.working);
        break;
      case RowCurvature::diagonal_less_outer:
        quadratic_ = coupled_columns(hessian, store_, fit_.working);
    }
  }

  Quadratic& quadratic() override { return *quadratic_; }

  // Its step is always taken, and leaves only what the inner solve did. In a fit that has needed
  // many steps that is more, and what the last few gained must be small too.
  void assess(Decreases decreases, bool floored, Proposal& proposal) const override {
    constexpr double kShareLeft = 0.3;
    const Decreases recent = decreases.last(recent_steps(decreases));
    proposal.gap = std::accumulate(recent.begin(), recent.end(), kShareLeft * proposal.decrease);
    proposal.ill_conditioned = true;  // for all that it knows
    // So the rows judge a long move. Twins make such moves, which cancel in every score. An
    // outlier's does not cancel, and shows in the first sweep however early the inner solve ends.
    proposal.exact = !floored && !quantized_;
    proposal.trust = Trust::always;
  }

  Verdict confirm(const Penalty&, const Point&, double, Evidence evidence) override {
    return evidence.predictable || evidence.exact_is_dear ? Verdict::confirmed
                                                          : Verdict::needs_exact;
  }

 private:
  ColumnStore& store_;
  const bool quantized_;
  std::unique_ptr<Quadratic> quadratic_;
};

}  // namespace fastlogit
