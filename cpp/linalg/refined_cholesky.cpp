#include "linalg/refined_cholesky.hpp"

#include <Eigen/Jacobi>

#include "linalg/cholesky.hpp"
#include "runtime/random.hpp"

namespace fastlogit {
namespace {

// One refinement gains only as many digits as M has, so the ridge falls in two steps.
constexpr double kMiddleRidge = 1e-19, kLastRidge = 1e-24;
// A column of U needs a product if the last ridge made up this share of its curvature.
constexpr double kDoubtfulShare = 1e-6;
// Under this share of the diagonal, the first factor has at most two digits of a curvature.
constexpr double kFlatCurvature = 1e-12;

Matrix lower_factor(const Matrix& matrix, ThreadPool& pool) {
  Cholesky cholesky;
  cholesky.factor(matrix, matrix.diagonal(), pool);
  return cholesky.lower();
}

}  // namespace

RefinedCholesky::RefinedCholesky(const Matrix& matrix, ThreadPool& pool)
    : pool_(pool),
      diagonal_(matrix.diagonal()),
      lower_(lower_factor(matrix, pool)),
      doubtful_(longer_than(kDoubtfulShare / Cholesky::kLeastRidge)) {}

// For a random z with covariance D, entry j of inverse(L) z has the variance u_j' D u_j. A few
// such probes cost far less than the inverse, and a factor of ten does not matter here.
std::vector<Index> RefinedCholesky::longer_than(double least) const {
  constexpr Index kProbes = 8;
  Matrix probes(diagonal_.size(), kProbes);
  std::uint64_t draws = 0;
  for (double& entry : probes.reshaped()) entry = std::sqrt(12.0) * (random_unit(draws++) - 0.5);
  probes = diagonal_.cwiseSqrt().asDiagonal() * probes;
  lower_.triangularView<Eigen::Lower>().solveInPlace(probes);
  std::vector<Index> longer;
  for (Index j = 0; j < probes.rows(); ++j) {
    if (probes.row(j).squaredNorm() > kProbes * least) longer.push_back(j);
  }
  return longer;
}

Matrix RefinedCholesky::inverse_columns(const std::vector<Index>& chosen) const {
  Matrix columns(diagonal_.size(), chosen.size());
  pool_.run(columns.cols(), [&](Index c) {
    pool_.checkpoint();
    Vector column = Vector::Unit(columns.rows(), chosen[c]);
    lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(column);
    columns.col(c) = column;
  });
  return columns;
}

double RefinedCholesky::ridge_cost(const Vector& step) const {
  return Cholesky::kLeastRidge * step.cwiseAbs2().dot(diagonal_) / 2;
}

// The step gains |L' step|^2 / 2. Its part along the doubtful columns grows as their curvature
// falls, and that is at least the last ridge.
double RefinedCholesky::hidden_gain(const Vector& step) const {
  double gain = 0;
  for (const Index j : doubtful_) gain += std::pow(lower_.col(j).dot(step), 2) / 2;
  return gain * (Cholesky::kLeastRidge / kLastRidge);
}

void RefinedCholesky::refine_on(const std::vector<Index>& chosen, double ridge,
                                const Products& times) {
  if (chosen.empty()) return;
  const Index size = diagonal_.size();
  const Matrix columns = inverse_columns(chosen);
  const Matrix ridged = ridge * diagonal_.asDiagonal() * columns;
  const Matrix products = times(columns) + ridged;
  // Before the first chosen column M is the identity. So with M = [I B; B' C], its factor is
  // [I 0; B' cholesky(C - B'B)], which changes only the last rows of L.
  const Index head = chosen.front(), tail = size - head;
  Matrix last_columns = Matrix::Identity(size, size).rightCols(tail);
  for (Index c = 0; c < columns.cols(); ++c) {
    pool_.checkpoint();
    Vector entries = products.col(c);
    lower_.triangularView<Eigen::Lower>().solveInPlace(entries);
    last_columns.col(chosen[c] - head) = entries;
    last_columns.row(chosen[c]) = entries.tail(tail).transpose();
  }
  std::vector<Index> places = chosen;  // among the last columns; B is zero in all the others
  for (Index& place : places) place -= head;
  const Matrix above = last_columns.topRows(head)(Eigen::all, places);
  Matrix rest = last_columns.bottomRows(tail);
  rest(places, places) -= above.transpose() * above;
  // Rounding must not leave a column less curvature than the ridge gives it.
  for (Index c = 0; c < columns.cols(); ++c) {
    double& curvature = rest(places[c], places[c]);
    curvature = std::max(curvature, columns.col(c).dot(ridged.col(c)));
  }
  const Matrix correction = lower_factor(rest, pool_),
               corner = lower_.bottomRightCorner(tail, tail);
  lower_.bottomLeftCorner(tail, head) += corner(Eigen::all, places) * above.transpose();
  pool_.run(tail, [&](Index j) {
    pool_.checkpoint();
    auto refined = lower_.col(head + j).tail(tail);
    refined.setZero();
    for (Index k = j; k < tail; ++k) {
      if (correction(k, j) != 0)
        refined.tail(tail - k) += correction(k, j) * corner.col(k).tail(tail - k);
    }
  });
}

void RefinedCholesky::refine(const Products& times, const Vector& coarseness) {
  refine_on(doubtful_, kMiddleRidge, times);
  refine_on(longer_than(kDoubtfulShare / kMiddleRidge), kLastRidge, times);
  for (const Index j : doubtful_) {
    const Vector terms = inverse_columns({j}).col(0).cwiseAbs2().cwiseProduct(diagonal_);
    const double curvature = 1 - kLastRidge * terms.sum();  // u'Au, as u'(A + ridge D)u = 1
    if (curvature < kLastRidge * terms.dot(coarseness.cwiseAbs2())) {
      make_dependent(j);
    } else if (curvature < kFlatCurvature * terms.sum()) {
      found_flat_ = true;
    }
  }
}

// What the earlier columns of X leave of column j is rounding error. A step would still use it to
// fit the later ones, with a huge coefficient. So its entries in L are rotated into theirs.
void RefinedCholesky::make_dependent(Index j) {
  null_.push_back(j);
  const Index size = diagonal_.size();
  for (Index k = j + 1; k < size; ++k) {
    Eigen::JacobiRotation<double> rotation;
    rotation.makeGivens(lower_(k, k), lower_(k, j));
    lower_.bottomRows(size - k).applyOnTheRight(k, j, rotation);
    lower_(k, j) = 0;
  }
}

Vector RefinedCholesky::whiten(Vector gradient) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(gradient);
  gradient(null_).setZero();
  return gradient;
}

}  // namespace fastlogit
