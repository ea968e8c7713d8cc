#include "solvers/proximal/quadratic.hpp"

#include "linalg/conjugate_gradients.hpp"

namespace fastlogit {

Quadratic::Product Quadratic::product_on(const Indices& members, ThreadPool& pool) {
  return [&](const Vector& vector) {
    clear();
    for (Index a = 0; a < vector.size(); ++a) {
      if (a % 64 == 63) pool.checkpoint();
      move(members[a], vector[a]);
    }
    Vector product(vector.size());
    for (Index a = 0; a < vector.size(); ++a) product[a] = slope(members[a]);
    return product;
  };
}

FaceStep Quadratic::face_step(const Face& face, double enough, ThreadPool& pool) {
  // The limits on products, and on the share of curvature that counts as flat. A step that may end
  // the fit goes further.
  constexpr Index kMostProducts = 40, kMostDecisiveProducts = 400;
  constexpr double kFlatShare = 1e-8, kDecisiveFlatShare = 1e-12;
  constexpr double kAssumedShare = 1e-6;
  const Product product_with = product_on(face.members, pool);
  const auto times = [&](const Vector& vector) -> Vector {
    pool.checkpoint();
    return product_with(vector) + face.extra.cwiseProduct(vector);
  };

  const Vector inverse = (diagonal_(face.members) + face.extra).cwiseInverse();
  const bool decisive = std::isfinite(face.most_hidden);
  ConjugateGradients solver(
      times, [&](const Vector& vector) -> Vector { return inverse.cwiseProduct(vector); },
      face.negative_gradient, decisive ? kDecisiveFlatShare : kFlatShare);
  // Between twin columns, a small residual can hide a large gain. The L2 term bounds that, and so
  // does the way to the kink. Where neither does, a millionth of the curvature is assumed.
  const Vector least = face.extra.cwiseMax(kAssumedShare * diagonal_(face.members));
  const auto hides_gain = [&] {
    const auto sizes = solver.residual.array().abs();
    return (sizes.square() / (2 * least.array())).min(sizes * face.to_kink.array()).maxCoeff() >
           face.most_hidden;
  };
  for (int quiet = 0; solver.iterate();) {
    quiet = solver.last_gain < enough ? quiet + 1 : 0;
    if (solver.products < kMostProducts && quiet < 2) continue;
    if (!decisive || solver.products >= kMostDecisiveProducts || solver.gain > face.most_hidden ||
        !hides_gain())
      break;
  }
  double work = 0;
  for (const Index a : face.members) work += double(solver.products) * cost(a);
  // A gain that lies along many flat directions is cut off at the first one's kink.
  return {std::move(solver.step), work, solver.gain > face.most_hidden};
}

}  // namespace fastlogit
