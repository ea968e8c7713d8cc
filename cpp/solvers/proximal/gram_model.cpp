#include "policy/cost_model.hpp"
#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {

GramModel::GramModel(Matrix hessian) : hessian_(std::move(hessian)) {
  diagonal = hessian_.diagonal();
}

double GramModel::face_cost(Index size) const {
  return factor_cost(double(size)) / (double(size) * cost(0) + 1);
}

// Newton's step, followed until a coordinate meets a limit. That one is then held, and the inverse
// gets a rank-one correction in place of a new factorisation.
Vector GramModel::face_step(const Face& face, double, ThreadPool& pool) {
  const Index size = std::ssize(face.members);
  work += 2 * factor_cost(double(size));
  smallest_pivot = cholesky_.factor(hessian_(face.members, face.members),
                                    diagonal(face.members) + face.extra, pool);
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
  cut_short = std::ssize(held) > most_held;
  return step;
}

void GramModel::learn(const Vector& step, const Vector& change) {
  const Vector expected = hessian_ * step;
  const double modelled = step.dot(expected), observed = step.dot(change);
  // Along a nearly flat direction, the update would magnify rounding errors into negative
  // curvature.
  if (!(modelled > 1e-4 * step.cwiseAbs2().dot(diagonal) && observed > 1e-3 * modelled)) return;
  const Vector removed = expected / std::sqrt(modelled), added = change / std::sqrt(observed);
  for (Index a = 0; a < step.size(); ++a)
    hessian_.col(a) += added[a] * added - removed[a] * removed;
  diagonal = hessian_.diagonal().cwiseMax(0);
}

}  // namespace fastlogit
