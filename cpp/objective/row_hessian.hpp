#pragma once

#include "objective/row_loss.hpp"
#include "objective/sampling.hpp"

namespace fastlogit {

// The Hessian of rows in memory. It holds the family's state for each row that the loss reads.
class RowHessian final : public Hessian {
 public:
  RowHessian(RowLoss& loss, std::shared_ptr<Buffer<double>> state)
      : loss_(loss), state_(std::move(state)) {}

  Curvature compute(const CurvatureRequest& request) override;
  const RowHessian* in_memory() const override { return this; }

  // Family::vanishing_curvature of all rows, along a step.
  double vanishing_curvature(const Vector& step) const;

  const RowLoss& loss() const { return loss_; }
  ScoreBlock state(Range rows) const {
    const Problem& problem = loss_.problem;
    return {state_->data() + rows.begin, rows.size(), problem.layout.outputs, problem.shape.rows};
  }

  // Each has a column for each output, and zeros for the rows that the loss does not read.
  Matrix residuals() const;
  Matrix weighted_curvatures() const;
  Matrix couplings() const;

 private:
  // Family::curvatures or Family::couplings.
  using Derivative = void (Family::*)(const double*, Index, double*) const;

  Matrix diagonal() const;
  Vector product(const Vector& vector) const;
  template <class Use>
  double sweep_changes(const Vector& step, int products, Use use) const;
  Matrix tabulate(Derivative derivative) const;

  Matrix block(Selection coordinates, const CurvatureRequest& request, const float* norms) const;
  Sample draw_rows(Selection outputs, double wanted, const float* norms) const;
  Matrix sampled(const Sample& sample, Selection outputs, Derivative derivative) const;

  RowLoss& loss_;
  std::shared_ptr<Buffer<double>> state_;
};

}  // namespace fastlogit
