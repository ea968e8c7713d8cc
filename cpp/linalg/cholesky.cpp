#include "linalg/cholesky.hpp"

#include <Eigen/Cholesky>
#include <stdexcept>

#include "linalg/products.hpp"

namespace fastlogit {

double Cholesky::factor(const Matrix& matrix, const Vector& diagonal, ThreadPool& pool) {
  for (; ridge_ < 1e5; ridge_ *= 30) {
    lower_.resize(matrix.rows(), matrix.cols());
    for (Index a = 0; a < matrix.cols(); ++a) {
      if (a % 256 == 255) pool.checkpoint();
      lower_.col(a) = matrix.col(a);
    }
    lower_.diagonal() = diagonal * (1 + ridge_);
    if (!factor_in_place(pool)) continue;
    const double pivot = lower_.diagonal().cwiseAbs2().cwiseQuotient(diagonal).minCoeff();
    if (pivot >= ridge_ / 2) return ridge_ > kLeastRidge ? 0 : pivot;
  }
  // Rounding has ruined the matrix, and its diagonal still gives a direction of descent.
  lower_ = diagonal.cwiseSqrt().asDiagonal();
  if (lower_.diagonal().allFinite() && diagonal.minCoeff() > 0) return 0;
  throw std::domain_error("The Hessian overflowed: rescale X, the weights or C.");
}

// Eigen factors each panel. The loop is here so that threads share the updates and Ctrl-C is heard.
bool Cholesky::factor_in_place(ThreadPool& pool) {
  constexpr Index kPanel = 64;
  const Index size = lower_.rows();
  Matrix negated;
  for (Index first = 0; first < size; first += kPanel) {
    pool.checkpoint();
    const Index width = std::min(kPanel, size - first), next = first + width, rest = size - next;
    Eigen::Ref<Matrix> corner = lower_.block(first, first, width, width);
    if (Eigen::LLT<Eigen::Ref<Matrix>>(corner).info() != Eigen::Success) return false;
    if (rest == 0) break;

    negated.resize(rest, width);
    const Index strips = ceil_div(rest, kProductStrip);
    const auto in_strips = [&](auto body) {
      const auto one = [&](Index from_end) {
        const Index begin = (strips - 1 - from_end) * kProductStrip;
        body(Range{begin, std::min(begin + kProductStrip, rest)});
      };
      if (strips > 2) return pool.run(strips, one);
      for (Index strip = 0; strip < strips; ++strip) one(strip);
    };
    in_strips([&](Range rows) {
      auto panel = lower_.block(next + rows.begin, first, rows.size(), width);
      corner.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(panel);
      negated.middleRows(rows.begin, rows.size()) = -panel;
    });
    in_strips([&](Range rows) {
      add_upper_product<double>({&lower_(next, first), width, rest, size},
                                {negated.data(), width, rest, rest}, rows,
                                {&lower_(next, next), rest, rest, size});
    });
  }
  return true;
}

void Cholesky::solve(Eigen::Ref<Vector> vector) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(vector);
  lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(vector);
}

void Cholesky::solve_columns(Eigen::Ref<Matrix> vectors) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(vectors);
  lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(vectors);
}

double Cholesky::inverse_norm_of_columns(Matrix vectors) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(vectors);
  return vectors.squaredNorm();
}

double Cholesky::inverse_norm(Vector vector) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(vector);
  return vector.squaredNorm();
}

}  // namespace fastlogit
