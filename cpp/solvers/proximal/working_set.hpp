#pragma once

#include "objective/objective.hpp"

namespace fastlogit {

// The KKT check of every coordinate, and the working sets that follow from it: the free
// coordinates, and the pinned ones that violate it most (Bertrand et al. 2022).
class KktCheck {
 public:
  // Pinned coordinates within `margin` times their l1 of violating it are candidates too. Each
  // gradient is taken at its worst, within `error` times its column's max_abs.
  KktCheck(const Problem& problem, const Penalty& penalty, const Point& point, double margin,
           double error = 0);

  Index free() const { return std::ssize(free_); }
  Index violators() const { return violators_; }

  // The free coordinates and at most `extra` others, rising.
  Indices working_set(Index extra);

 private:
  Indices free_;
  std::vector<std::pair<double, Index>> candidates_;
  Index violators_ = 0;
};

}  // namespace fastlogit
