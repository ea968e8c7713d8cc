#pragma once

#include "linalg/cholesky.hpp"
#include "policy/preconditioning.hpp"
#include "solvers/preconditioners/diagonal.hpp"

namespace fastlogit {

// For tables with factors. Each output has a Cholesky factor for its intercept and the commonest
// columns, which hold most of what couples the factors. The many rare levels get the diagonal.
class CommonColumns final : public Diagonal {
 public:
  // `curvature` has each output's Hessian on its `blocks`, and then the diagonal.
  CommonColumns(std::vector<Indices> blocks, Curvature curvature, const Problem& problem,
                const Penalty& penalty, const Point& point)
      : Diagonal(std::move(curvature.back()), problem, penalty, point, 1),
        blocks_(std::move(blocks)),
        hessians_(std::move(curvature)),
        factors_(blocks_.size()) {
    assert(hessians_.size() == blocks_.size() + 1);
    factor_blocks(penalty, point);
  }

  void factor(const Penalty& penalty, const Point& point) override {
    Diagonal::factor(penalty, point);
    factor_blocks(penalty, point);
  }

  void solve(Vector& vector) const override {
    std::vector<Vector> solved(blocks_.size());
    problem_.pool.run(std::ssize(blocks_), [&](Index k) {
      solved[k] = vector(blocks_[k]);
      factors_[k].solve(solved[k]);
    });
    Diagonal::solve(vector);
    for (std::size_t k = 0; k < blocks_.size(); ++k) vector(blocks_[k]) += solved[k];
  }

  double inverse_norm(const Vector& vector) const override {
    Vector norms(blocks_.size());
    problem_.pool.run(norms.size(),
                      [&](Index k) { norms[k] = factors_[k].inverse_norm(vector(blocks_[k])); });
    return norms.sum() + Diagonal::inverse_norm(vector);
  }

  double gap_bound(const Vector& gradient) const override {
    return std::isfinite(condition_) ? condition_ * inverse_norm(gradient) / 2 : kInfinity;
  }

 private:
  // How many times it can overrate any curvature. A row's k rare entries can cancel the common
  // ones' part of its score, but then the L2 term sees them: with r the most that the loss's
  // curvature exceeds that term's in a rare column, the factor is at most 2 (1 + k r).
  double bound_condition(const Penalty& penalty) const {
    if (layout_.outputs > 1) return kInfinity;  // it leaves out their coupling too
    double ratio = 0;
    for (Index at = 0; at < layout_.size(); ++at) {
      if (inverse_[at] > 0 && sums_(at, 0) > 0)
        ratio = std::max(ratio, sums_(at, 0) / penalty.l2[at]);
    }
    const Shape shape = problem_.shape;
    return 2 * (1 + std::ceil(double(shape.indexed_entries()) / double(shape.rows)) * ratio);
  }

  void factor_blocks(const Penalty& penalty, const Point& point) {
    problem_.pool.run(std::ssize(blocks_), [&](Index k) {
      Vector diagonal(blocks_[k].size());
      for (Index a = 0; const Index at : blocks_[k]) {
        const double own = std::max(hessians_[k](a, a), kLeastSampledShare * sums_(at, 0));
        diagonal[a++] = floored_curvature(penalty, point, at, layout_.column_of(at), own);
        inverse_[at] = 0;
      }
      factors_[k].factor(hessians_[k], diagonal, problem_.pool);
    });
    condition_ = bound_condition(penalty);
  }

  std::vector<Indices> blocks_;
  Curvature hessians_;
  double condition_;
  std::vector<Cholesky> factors_;
};

}  // namespace fastlogit
