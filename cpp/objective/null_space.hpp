#pragma once

#include "design/design_matrix.hpp"
#include "objective/problem.hpp"

namespace fastlogit {

// The directions of theta along which the family's loss is constant on any data. Each moves a group
// of coordinates alike, and no two groups meet. Solvers learn of them only here.
class NullSpace {
 public:
  explicit NullSpace(const Problem& problem) : problem_(problem) {}

  bool empty() const { return !problem_.family.traits.shift_invariant; }

  // Projects a vector on the other directions.
  void remove_from(Vector& vector) const;
  // The groups that lie wholly among these rising coordinates, as positions among them.
  std::vector<Indices> groups_within(Selection coordinates) const;

 private:
  const Problem& problem_;
};

}  // namespace fastlogit
