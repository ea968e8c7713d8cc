// Weighted least squares on the dummies of several factors, which are never formed.
#pragma once

#include "design/design_matrix.hpp"
#include "design/groups.hpp"
#include "linalg/algebra.hpp"

namespace fastlogit {

// The rows in the order of the first factor. Each level of that is a group.
struct EffectsLayout {
  explicit EffectsLayout(std::span<const Factor> factors);

  const Index groups, others;  // factors after the first
  const SortedRows sorted;
  Index rest = 0;                    // levels of those
  std::vector<std::int32_t> places;  // among them, of each sorted row's levels
  std::vector<bool> links;           // whether a group's rows differ in any
};

// Solves D'WD z = b, where D holds the dummies. The first factor's block is diagonal, and is
// eliminated exactly. Conjugate gradients solve for the others, preconditioned by the diagonal of
// that Schur complement. Groups that link no levels, such as workers who never move, drop out of
// it.
class EffectsSystem {
 public:
  // The system is damped so that this gradient moves no effect very far.
  EffectsSystem(const EffectsLayout& layout, const double* weights, const Vector& gradient,
                ThreadPool& pool);

  // Each row of the tables is one system, and `solution` holds a start. `sides` become the sides
  // plus the residuals, so that their product with the solution is right to second order.
  void solve(Matrix& sides, Matrix& solution, double accuracy) const;

 private:
  using Panel = Eigen::Ref<Matrix>;  // a few of the systems

  void solve_panel(Panel sides, Panel solution, double accuracy) const;
  Matrix sweep(Eigen::Ref<const Matrix> rest, const Panel* sides, Panel* solution) const;
  template <class Lanes, class Count>
  void sweep_group(Index group, Count factors, const double* rest, double* sums, Index stride,
                   Lanes& own) const;
  void find_diagonal(const Vector& gradient);

  const EffectsLayout& layout_;
  ThreadPool& pool_;
  Buffer<double> weights_;  // of the sorted rows
  Vector inverse_totals_;   // of each group's weights
  Indices linking_;         // the groups that have a part in the Schur complement
  Index linking_rows_ = 0;
  Vector ridge_, inverse_diagonal_, inverse_weights_;  // of the other factors' levels
};

}  // namespace fastlogit
