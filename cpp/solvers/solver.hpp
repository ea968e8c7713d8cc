#pragma once

#include "objective/row_loss.hpp"
#include "solvers/method.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

class Screening;

// Minimises one loss under a sequence of penalties. Each solve starts from the last one's point,
// gradient and Hessian.
class Solver {
 public:
  Solver(Loss& loss, Options options, Vector start);
  ~Solver();

  Report solve(Penalty penalty);

 private:
  void warm_up(const Penalty& penalty);

  Options options_;
  Objective objective_;
  Point point_;
  bool small_;  // an exact Newton step takes under a millisecond
  std::unique_ptr<Method> method_;
  std::unique_ptr<Screening> screening_;
};

}  // namespace fastlogit
