#pragma once

#include "solvers/online/online.hpp"

namespace fastlogit {

// The intercept's 1, and the non-zeros after centring. Copies of the last fill up its vector.
struct OnlineRow {
  const Index* columns;
  const double* values;
  Index count;
  double target, weight;
};

// The next rows to learn from, side by side in memory.
class alignas(64) OnlineBatch {
 public:
  // This many columns past the end of any row can be read: about a memory latency of work.
  static constexpr Index kLookAhead = 48;

  OnlineBatch(const OnlineModel& model, const Rows& rows);

  // Takes the first few of these rows, and returns the rest.
  Selection fill(Selection order);
  const std::vector<OnlineRow>& rows() const { return taken_; }

 private:
  Index read_centred(Index row, Index upcoming, Index* columns, double* values);

  OnlineModel model_;
  Rows source_;
  Index room_;  // entries
  Indices centred_;
  Buffer<Index> columns_;
  Buffer<double> values_;
  std::vector<OnlineRow> taken_;
};

}  // namespace fastlogit
