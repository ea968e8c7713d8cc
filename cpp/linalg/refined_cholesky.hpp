// A Cholesky factor L of A = X'X that is nearly as accurate as one from a QR factorisation of X.
//
// Rounding the entries of A loses any curvature under about 1e-14 of the diagonal D. A product
// X'(X u) does not, because the terms cancel in X u, before anything is squared. So the factor is
// refined as in shifted Cholesky QR, with ridges that fall from 1e-14 to 1e-24:
//
//   U = inverse(L'),   M = U'(A + ridge D)U,   L <- L cholesky(M).
//
// M is the identity except where a column of U is long, so only those columns need a product. The
// work is least if the coordinates that may be flat come last.
#pragma once

#include <functional>
#include <vector>

#include "linalg/algebra.hpp"

namespace fastlogit {

class RefinedCholesky {
 public:
  // Multiplies each column by A.
  using Products = std::function<Matrix(const Matrix&)>;

  // `matrix` is A as it was rounded. Its diagonal must be positive.
  RefinedCholesky(const Matrix& matrix, ThreadPool& pool);

  const Matrix& lower() const { return lower_; }

  // The first ridge's part of step'(A + ridge D)step / 2.
  double ridge_cost(const Vector& step) const;
  // The most that `refine` could add to the gain of a Newton step that this factor gave.
  double hidden_gain(const Vector& step) const;
  // `coarseness` is the factor by which each column's rounding errors exceed those of its size in
  // A, as they do once a large mean has been subtracted.
  void refine(const Products& times, const Vector& coarseness);
  // Whether `refine` found curvature that the rounded entries had lost.
  bool found_flat() const { return found_flat_; }

  // inverse(L) gradient, with zeros for the directions in which `refine` found no curvature. Their
  // columns are dependent to twelve digits, so a slope along them is rounding error.
  Vector whiten(Vector gradient) const;

 private:
  // The columns of U with u'Du above this, by an estimate.
  std::vector<Index> longer_than(double least) const;
  Matrix inverse_columns(const std::vector<Index>& chosen) const;
  void refine_on(const std::vector<Index>& chosen, double ridge, const Products& times);
  void make_dependent(Index j);

  ThreadPool& pool_;
  const Vector diagonal_;
  Matrix lower_;
  std::vector<Index> doubtful_;  // the columns of U that the first factor may have wrong
  std::vector<Index> null_;      // those along which the curvature may be only rounding error
  bool found_flat_ = false;
};

}  // namespace fastlogit
