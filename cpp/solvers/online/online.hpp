// Stochastic gradient descent on the mean loss plus a penalty, one row at a time.
#pragma once

#include <optional>

#include "linalg/algebra.hpp"
#include "objective/row_loss.hpp"

namespace fastlogit {

// All that is learnt about one coefficient. It starts as zeros.
struct OnlineCell {
  double dual;       // gradients so far, less the pull towards earlier values
  double squares;    // of those gradients
  double stiffness;  // the inverse step size
  double sum;        // of its past values, weighted for averaging
  double updated;    // the row count at its last update
};

struct OnlineModel {
  Index columns, outputs;
  OnlineCell* cells;  // each column's outputs together, and the intercepts last
  double rows_seen;
  // Column j is read as x - centre[j], whose size is about size[j].
  const double *centre, *size;
  double rate, l1, l2;
  double damping;  // keeps the first steps short, as squared gradients of unit size would
  bool intercept;
};

// Takes each row that has weight once, in a random order if there is a seed.
void online_epoch(OnlineModel& model, const Family& family, const Rows& rows,
                  std::optional<std::uint64_t> seed, ThreadPool& pool);

// Coefficients of the centred columns: a column for each output, the intercept last.
struct OnlineValues {
  Matrix latest, averaged;
};

OnlineValues online_values(const OnlineModel& model);
// Changes the cells whose values differ from these. Their step sizes stay as they are.
void online_assign(OnlineModel& model, const OnlineValues& values);

}  // namespace fastlogit
