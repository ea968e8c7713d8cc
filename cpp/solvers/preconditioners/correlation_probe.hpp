#pragma once

#include "objective/objective.hpp"
#include "policy/preconditioning.hpp"

namespace fastlogit {

// The first output's Hessian on a few columns in the middle, and the intercept.
inline CurvatureRequest probe_request(const Workload& work) {
  const ParameterLayout layout = work.layout;
  const Index count = probe_columns(work), first = (layout.columns - count) / 2;
  Indices window = indices_in(layout.coordinates(0, {first, first + count}));
  window.push_back(layout.intercept(0));
  return {{std::move(window)}, kProbeRows, false};
}

// The variance of the eigenvalues of those columns' correlations, less what sampling adds to it.
inline double probe_correlation(const Workload& work, const Penalty& penalty, const Point& point) {
  constexpr double kLeastKept = 1e-5;  // of an entry after centring, as float32 has few digits
  const CurvatureRequest request = probe_request(work);
  const Matrix hessian = point.hessian->compute(request)[0];
  const Index count = hessian.rows() - 1;
  const Vector cross = hessian.col(count).head(count) / std::sqrt(hessian(count, count) + kTiny);
  const Matrix centred = hessian.topLeftCorner(count, count) - cross * cross.transpose();
  const Vector diagonal = centred.diagonal().cwiseMax(kLeastKept * hessian.diagonal().head(count)) +
                          penalty.l2.segment(request.blocks[0][0], count);
  const Vector unit = diagonal.cwiseMax(kTiny).cwiseSqrt().cwiseInverse();
  Matrix correlations = unit.asDiagonal() * centred * unit.asDiagonal();
  // The penalty's share of the diagonal has no noise.
  const double own = std::clamp(correlations.diagonal().mean(), 0.0, 1.0);
  correlations.diagonal().setZero();
  const double noise = own * own * double(count) / std::min(kProbeRows, double(work.shape.rows));
  return correlations.squaredNorm() / double(count) - noise;
}

}  // namespace fastlogit
