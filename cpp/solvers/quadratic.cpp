#include "solvers/quadratic.hpp"

namespace fastlogit {

Vector Quadratic::face_step(const Face& face, double enough, Team& team) {
  const Index size = std::ssize(face.members);
  const auto times = [&](const Vector& vector) {
    team.checkpoint();
    clear();
    for (Index a = 0; a < size; ++a) move(face.members[a], vector[a]);
    Vector product = face.extra.cwiseProduct(vector);
    for (Index a = 0; a < size; ++a) product[a] += slope(face.members[a]);
    return product;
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
    residual -= length * product;
    quiet = length * norm / 2 < enough ? quiet + 1 : 0;
    const double before = std::exchange(norm, residual.cwiseAbs2().dot(inverse));
    direction = inverse.cwiseProduct(residual) + norm / before * direction;
  }

  for (int attempt = 0; attempt < 6; ++attempt, step /= 3) {
    const Vector clipped = step.cwiseMax(face.lowest).cwiseMin(face.highest);
    if (clipped == step || clipped.dot(face.pull - times(clipped) / 2) > 0) return clipped;
  }
  return Vector::Zero(size);
}

}  // namespace fastlogit
