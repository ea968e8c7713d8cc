#include "solvers/quadratic.hpp"

namespace fastlogit {

Quadratic::Product Quadratic::product_on(const Indices& members, Team&) {
  return [&](const Vector& vector) {
    clear();
    for (Index a = 0; a < vector.size(); ++a) move(members[a], vector[a]);
    Vector product(vector.size());
    for (Index a = 0; a < vector.size(); ++a) product[a] = slope(members[a]);
    return product;
  };
}

Vector Quadratic::face_step(const Face& face, double enough, Team& team) {
  const Index size = std::ssize(face.members);
  const Product product_with = product_on(face.members, team);
  const auto times = [&](const Vector& vector) -> Vector {
    team.checkpoint();
    return product_with(vector) + face.extra.cwiseProduct(vector);
  };

  const Vector inverse = (diagonal(face.members) + face.extra).cwiseInverse();
  Vector step = Vector::Zero(size), residual = face.pull,
         direction = inverse.cwiseProduct(residual);
  double norm = residual.dot(direction);
  for (int iteration = 0, quiet = 0; iteration < 40 && quiet < 2 && norm > 0; ++iteration) {
    const Vector product = times(direction);
    const double curvature = direction.dot(product);
    if (!(curvature > 0)) break;
    const double length = norm / curvature;
    step += length * direction;
    // The face has no minimum along a flat direction, and further steps would only add noise.
    if (curvature < 1e-8 * direction.cwiseAbs2().cwiseQuotient(inverse).sum()) break;
    residual -= length * product;
    quiet = length * norm / 2 < enough ? quiet + 1 : 0;
    const double before = std::exchange(norm, residual.cwiseAbs2().dot(inverse));
    direction = inverse.cwiseProduct(residual) + norm / before * direction;
  }
  return step;
}

}  // namespace fastlogit
