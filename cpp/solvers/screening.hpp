#pragma once

#include "objective/row_loss.hpp"
#include "solvers/method.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

// Sparse models of wide dense data are solved on a contiguous copy of the likeliest columns. X is
// read only for the KKT check of every column, which ends each solve. Along a path, ranking columns
// by the last gradient against the new penalty is the strong rule (Tibshirani et al. 2012).
class Screening {
 public:
  static bool suits(Loss& loss);

  // Returns false, leaving an evaluated point, once too many columns are needed for it to pay.
  bool solve(const Objective& objective, const Options& options, Point& point, Report& report);

 private:
  void gather(RowLoss& loss, Indices columns, const Point& point);

  Indices columns_, coordinates_;
  std::unique_ptr<RowLoss> loss_;
  std::unique_ptr<Objective> objective_;
  std::unique_ptr<Method> method_;
  Point point_;
};

}  // namespace fastlogit
