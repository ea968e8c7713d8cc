#pragma once

#include <memory>

#include "objective/loss.hpp"
#include "objective/row_pass.hpp"
#include "runtime/recycler.hpp"

namespace fastlogit {

struct Rows {
  std::shared_ptr<const DesignMatrix> x;
  Outcomes outcomes;
  const double* offsets = nullptr;  // optional; all rows of one output, then of the next
};

// A family's loss on rows in memory. What it reads is fixed when it is made.
class RowLoss final : public Loss {
 public:
  RowLoss(Problem& problem, Rows rows);

  const Rows rows;

  Evaluation evaluate(const Vector& theta,
                      const std::optional<CurvatureRequest>& expected) override;
  std::optional<Ray> ray(const Vector& theta, const Vector& direction, double share) override;
  std::unique_ptr<Loss> subsample(Index every) const override;
  std::unique_ptr<Loss> quantized() const override;
  RowLoss* in_memory() override { return this; }

  // The gradient that follows from each column of residuals, all from one pass.
  Matrix gradients(const Matrix& residuals) const;

  std::span<const Range> runs() const { return pass_.selection.runs; }
  double weight(Index row) const { return pass_.selection.multiplier * rows.outcomes.weight(row); }

 private:
  friend class RowHessian;

  // The rows' squared norms, once a sampled Hessian has needed them.
  using Norms = std::optional<Buffer<float>>;

  RowLoss(const RowLoss& parent, RowSource source, RowSelection selection,
          std::shared_ptr<Norms> norms);
  RowLoss(Problem& problem, Rows rows, RowSource source, RowSelection selection,
          std::shared_ptr<Recycler<double>> states, std::shared_ptr<Norms> norms);

  bool lacks_norms_for(const CurvatureRequest& request) const;
  // Null if the sample has no use for them.
  const float* norms_for(const CurvatureRequest& request);

  RowPass pass_;
  std::shared_ptr<Recycler<double>> states_;  // shared with its subsamples and copies
  std::shared_ptr<Norms> norms_;              // shared by losses on the same rows
};

}  // namespace fastlogit
