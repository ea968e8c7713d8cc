#pragma once

#include "linalg/algebra.hpp"

namespace fastlogit {

// The Cholesky factor of a chain's matrix: diag(own), plus links[j] (e_j - e_j+1)(e_j - e_j+1)' for
// each link. All are at least zero. No pivot is found by subtraction, so `own` keeps its digits
// beside links of any size.
class TridiagonalCholesky {
 public:
  TridiagonalCholesky(const Vector& own, const Vector& links) : bands(Matrix::Zero(2, own.size())) {
    double carried = 0;
    for (Index j = 0; j < own.size(); ++j) {
      const double excess = own[j] + carried, link = j < links.size() ? links[j] : 0;
      const double pivot = std::max(excess + link, kTiny);
      carried = excess * (link / pivot);
      bands(0, j) = std::sqrt(pivot);
      bands(1, j) = -link / bands(0, j);
    }
  }

  Matrix bands;  // the factor's diagonal and the one below it, as LAPACK lays them out

  // Each row of the table is one right-hand side.
  void solve(Eigen::Ref<Matrix> table) const {
    const Index size = bands.cols();
    for (Index j = 0; j < size; ++j) {
      if (j > 0) table.col(j) -= bands(1, j - 1) * table.col(j - 1);
      table.col(j) /= bands(0, j);
    }
    for (Index j = size; j-- > 0;) {
      if (j + 1 < size) table.col(j) -= bands(1, j) * table.col(j + 1);
      table.col(j) /= bands(0, j);
    }
  }
};

}  // namespace fastlogit
