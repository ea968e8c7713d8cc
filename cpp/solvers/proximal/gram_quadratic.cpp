#include "solvers/proximal/gram_quadratic.hpp"

namespace fastlogit {

double GramQuadratic::face_cost(Index size) const {
  return factor_cost(double(size)) / (double(size) * cost(0) + 1);
}

// Newton's step, followed until a coordinate meets a limit. That one is then held, and the inverse
// gets a rank-one correction in place of a new factorisation.
FaceStep GramQuadratic::face_step(const Face& face, double, ThreadPool& pool) {
  const Index size = std::ssize(face.members);
  double work = 2 * factor_cost(double(size));
  smallest_pivot_ = cholesky_.factor(hessian_(face.members, face.members),
                                     diagonal_(face.members) + face.extra, pool);
  Vector step = Vector::Zero(size), remaining = face.negative_gradient;
  cholesky_.solve(remaining);

  Indices held;
  std::vector<Vector> corrections;
  const Index most_held = 8 + size / 8;
  while (std::ssize(held) <= most_held) {
    pool.checkpoint();
    double length = 1;
    Index blocking = -1;
    const auto limit = [&](Index a) { return remaining[a] > 0 ? face.highest[a] : face.lowest[a]; };
    for (Index a = 0; a < size; ++a) {
      if (remaining[a] == 0) continue;
      const double room = (limit(a) - step[a]) / remaining[a];
      if (room < length) length = std::max(room, 0.0), blocking = a;
    }
    step += length * remaining;
    if (blocking < 0) break;
    step[blocking] = limit(blocking);

    work += 0.5 * double(size * size);
    Vector column = Vector::Unit(size, blocking);
    cholesky_.solve(column);
    for (const Vector& earlier : corrections) column -= earlier[blocking] * earlier;
    if (!(column[blocking] > 0)) break;
    remaining = (1 - length) * (remaining - remaining[blocking] / column[blocking] * column).eval();
    held.push_back(blocking);
    remaining(held).setZero();
    corrections.push_back(column / std::sqrt(column[blocking]));
  }
  return {std::move(step), work, std::ssize(held) > most_held};
}

void GramQuadratic::learn(const SecantPair& pair) {
  constexpr double kFlatShare = 1e-4, kLeastObserved = 1e-3;
  const auto& [step, change] = pair;
  const Vector expected = hessian_ * step;
  const double modelled = step.dot(expected), observed = step.dot(change);
  // Along a nearly flat direction, the update would magnify rounding errors into negative
  // curvature.
  if (!(modelled > kFlatShare * step.cwiseAbs2().dot(diagonal_) &&
        observed > kLeastObserved * modelled))
    return;
  const Vector removed = expected / std::sqrt(modelled), added = change / std::sqrt(observed);
  for (Index a = 0; a < step.size(); ++a)
    hessian_.col(a) += added[a] * added - removed[a] * removed;
  diagonal_ = hessian_.diagonal().cwiseMax(0);
}

}  // namespace fastlogit
