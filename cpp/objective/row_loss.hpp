// The binomial and multinomial log loss of rows in memory.
#pragma once

#include <memory>

#include "objective/loss.hpp"
#include "objective/ray.hpp"

namespace fastlogit {

struct Rows {
  std::shared_ptr<const DesignMatrix> x;
  const double* targets = nullptr;  // shares in [0, 1] for one output, else class numbers
  const double* weights = nullptr;  // optional
  const double* offsets = nullptr;  // optional; all rows of one output, then of the next
};

class RowLoss final : public Loss {
 public:
  RowLoss(Rows rows, Index outputs, Scaling scaling, ThreadPool& pool);

  double evaluate(const Vector& theta, Vector& gradient) override;
  Curvature curvature(const CurvatureRequest& request) override;
  void expect(const CurvatureRequest& request) override;
  RowLoss* in_memory() override { return this; }

  // From now on, estimates the loss from about one row in `every`, if the layout allows it, and
  // says whether it does. 1 restores the exact loss.
  bool subsample(Index every);
  // From now on, passes read a 16-bit copy of X if it is dense and not too large, or X itself
  // again. Hessians always read X.
  void read_quantized(bool quantized);
  bool can_quantize() const;
  bool reads_quantized() const { return source_ != rows_.x.get(); }
  // The loss as a function of these columns and the intercept, given a copy of them.
  std::unique_ptr<RowLoss> on_columns(Selection columns,
                                      std::shared_ptr<const DesignMatrix> copy) const;

  // From the last point evaluated, on about this share of the rows that it reads. Once for each
  // evaluation, as it overwrites the coefficients.
  Ray ray(const Vector& direction, double sampled);

  // The part of step'H step that comes from probabilities which the step would, to first order,
  // more than halve. Where there is none, a Newton step's residuals are a feasible dual point, and
  // its decrease bounds the gap.
  double vanishing_curvature(const Vector& step);

  // The loss's derivative by each score at the last point evaluated, a column for each output.
  Matrix residuals() const;
  // The gradient that follows from each column of residuals, all from one pass.
  Matrix gradients(const Matrix& residuals);

  const DesignMatrix& x() const { return *rows_.x; }
  // The rows that the loss reads. The rest have no weight.
  std::span<const Range> blocks() const { return blocks_; }
  double weight(Index row) const { return boost_ * (rows_.weights ? rows_.weights[row] : 1); }
  // For the rows that it reads, at the last point evaluated.
  double probability(Index output, Index row) const { return unpack_probability(at(output, row)); }
  double variance(Index output, Index row) const { return unpack_variance(at(output, row)); }

 private:
  // One piece of a pass. Pieces are fixed by the problem and added in order.
  struct alignas(64) Part {
    Buffer<double> scores, scratch, totals, products[2];
    double loss = 0;
  };

  double at(Index output, Index row) const { return packed_[output * shape.rows + row]; }

  // How the source's entries become standardised ones.
  const Scaling& units() const { return reads_quantized() ? quantized_units_ : scaling; }

  template <class Body>
  void sweep(int products, Body body);
  template <class Use>
  void sweep_changes(const Vector& step, int products, Use use);
  void add_products(Range block, ScoreBlock residuals, Part& mine) const;
  void collect(int product, const Vector& centre, const Vector& scale, double* out) const;
  void set_coefficients(const Vector& theta);
  void set_scores(Index first, ScoreBlock scores, bool with_offsets, Buffer<double>& scratch) const;
  void set_norm_terms();
  void measure_norms(Range block, Part& mine);
  Matrix diagonal();
  Vector product_with(const Vector& vector);

  Rows rows_;
  std::shared_ptr<const RowBlocks> quantized_;
  Scaling quantized_units_;
  const RowBlocks* source_;  // of passes
  Layout layout_;            // the same for both sources
  Index block_rows_ = 0;
  std::vector<Range> blocks_;
  double boost_ = 1;  // makes up for subsampling
  std::vector<Part> parts_;
  Buffer<double> coefficients_, packed_;
  Vector intercepts_;

  // Squared norms of the standardised rows, which guide the Hessian's sample.
  enum class Norms { unasked, wanted, known, alike } norm_state_ = Norms::unasked;
  Buffer<float> norms_;
  Vector norm_squares_, norm_linear_;
  double norm_constant_ = 0;
};

}  // namespace fastlogit
