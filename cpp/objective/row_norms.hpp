#pragma once

#include "objective/row_pass.hpp"

namespace fastlogit {

// The squared norms of the standardised rows, which guide a Hessian's sample. They are measured a
// block at a time, so that any sweep can bring them along.
class RowNorms {
 public:
  RowNorms(const RowSource& source, Index rows) : matrix_(*source.matrix) {
    const Scaling& units = *source.units;
    norms_.zeros(rows);
    squares_ = units.scale.cwiseAbs2();
    constant_ = 1 + squares_.dot(units.centre.cwiseAbs2());
    if (!units.centre.isZero(0)) linear_ = -2 * squares_.cwiseProduct(units.centre);
  }

  // It overwrites the part's scores.
  void measure(Range rows, RowPass::Part& mine) const {
    const ScoreBlock sums{mine.scores.data(), rows.size(), 1, rows.size()};
    output_array(sums, 0) = constant_;
    matrix_.add_scores(rows.begin, squares_.data(), sums, true, mine.scratch);
    if (linear_.size()) matrix_.add_scores(rows.begin, linear_.data(), sums, false, mine.scratch);
    Eigen::ArrayXf::Map(&norms_[rows.begin], rows.size()) =
        output_array(sums, 0).max(1.0).min(1e30).cast<float>();
  }

  Buffer<float> take() && { return std::move(norms_); }

 private:
  const RowBlocks& matrix_;
  Buffer<float> norms_;
  Vector squares_, linear_;
  double constant_;
};

}  // namespace fastlogit
