#pragma once

#include "objective/loss.hpp"
#include "objective/row_pass.hpp"
#include "objective/structured/structure.hpp"
#include "runtime/recycler.hpp"

namespace fastlogit {

// A structured likelihood of the scores X beta + offsets. It has a place of its own for any
// constant, so theta's intercept is never moved. The problem's layout must have its nuisance
// parameters.
class StructuredLoss final : public Loss {
 public:
  StructuredLoss(Problem& problem, std::shared_ptr<const DesignMatrix> x, const double* offsets,
                 const Structure& structure);

  const Structure& structure;

  Evaluation evaluate(const Vector& theta, const std::optional<CurvatureRequest>&) override;
  // The loss's derivatives by the scores, at the last evaluation.
  std::span<const double> residuals() const {
    return {scores_.data(), std::size_t(structure.rows)};
  }

  // Structure::reduce, for a Hessian of this loss.
  void reduce(const Hessian& hessian, const Vector& nuisance_gradient, double accuracy,
              Reduction& out);

 private:
  class StructuredHessian;

  const std::shared_ptr<const DesignMatrix> x_;
  const double* const offsets_;
  RowPass pass_;
  Buffer<double> scores_;
  Recycler<double> states_;
};

}  // namespace fastlogit
