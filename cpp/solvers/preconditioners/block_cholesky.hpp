#pragma once

#include "linalg/cholesky.hpp"
#include "solvers/preconditioners/preconditioner.hpp"

namespace fastlogit {

// A Cholesky factor for each output's coordinates, which leaves out how outputs are coupled.
class BlockCholesky final : public Preconditioner {
 public:
  // There is a block for each output, or one that stands for them all.
  BlockCholesky(Curvature blocks, const Problem& problem, const Penalty& penalty,
                const Point& point)
      : Preconditioner(problem), blocks_(std::move(blocks)), factors_(blocks_.size()) {
    assert(blocks_.size() == 1 || std::ssize(blocks_) == layout_.outputs);
    factor(penalty, point);
  }

  void factor(const Penalty& penalty, const Point& point) override {
    floored_ = false;
    for (Index k = 0; k < layout_.outputs; ++k)
      set_means(penalty, k, blocks_[block_of(k)].col(layout_.columns));
    Vector pivots(blocks_.size());
    problem_.pool.run(pivots.size(), [&](Index b) {
      const Vector diagonal =
          floored_curvature(penalty, point, layout_.coordinate(b, 0), blocks_[b]);
      pivots[b] = factors_[b].factor(blocks_[b], diagonal, problem_.pool);
    });
    ill_conditioned_ = pivots.minCoeff() < kSmallPivot;
  }

  void solve(Vector& vector) const override {
    for_outputs(
        [&](Index k) { factors_[block_of(k)].solve(part(vector, layout_.coordinates(k))); });
  }

  double inverse_norm(const Vector& vector) const override {
    Vector norms(layout_.outputs);
    for_outputs([&](Index k) {
      norms[k] = factors_[block_of(k)].inverse_norm(part(vector, layout_.coordinates(k)));
    });
    return norms.sum();
  }

  Vector diagonal() const override {
    Vector out(layout_.size());
    for (Index k = 0; k < layout_.outputs; ++k)
      part(out, layout_.coordinates(k)) = blocks_[block_of(k)].diagonal();
    return out;
  }

 private:
  Index block_of(Index output) const { return output % std::ssize(blocks_); }

  template <class Use>
  void for_outputs(Use use) const {
    constexpr Index kLeastShared = 128;  // a smaller solve costs less than a hand-over
    if (layout_.width() > kLeastShared) return problem_.pool.run(layout_.outputs, use);
    for (Index k = 0; k < layout_.outputs; ++k) use(k);
  }

  Curvature blocks_;
  std::vector<Cholesky> factors_;
};

}  // namespace fastlogit
