#include "solvers/quadratic.hpp"

#include "solvers/conjugate_gradients.hpp"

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
  const Product product_with = product_on(face.members, team);
  const auto times = [&](const Vector& vector) -> Vector {
    team.checkpoint();
    return product_with(vector) + face.extra.cwiseProduct(vector);
  };

  const Vector inverse = (diagonal(face.members) + face.extra).cwiseInverse();
  ConjugateGradients solver(
      times, [&](const Vector& vector) -> Vector { return inverse.cwiseProduct(vector); },
      face.pull, 1e-8);
  for (int quiet = 0; solver.products < 40 && quiet < 2 && solver.iterate();)
    quiet = solver.last_gain < enough ? quiet + 1 : 0;
  for (const Index a : face.members) work += double(solver.products) * cost(a);
  return std::move(solver.step);
}

}  // namespace fastlogit
