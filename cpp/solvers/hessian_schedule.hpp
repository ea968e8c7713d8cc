#pragma once

#include "objective/objective.hpp"

namespace fastlogit {

// Decides when the Hessian is rebuilt, from how many rows and in what precision. The gradient is
// always exact, so none of this changes the answer.
class HessianSchedule {
 public:
  enum class Rows { sampled, all, all_at_every_step };

  HessianSchedule(Loss& loss, Rows rows) : loss_(loss), rows_(rows) {}

  // No blocks means the diagonal.
  void choose(std::vector<Indices> blocks);
  // Of building and factoring this many blocks.
  double cost(Index count, Index width) const;

  bool due() const { return due_; }
  // Tells the loss what the next evaluation should bring along.
  void announce();
  // `first_only` builds one block, where all are alike.
  Curvature build(const Point& point, bool first_only = false);

  // Keeps the last one built for the steps that are left after a warm-up.
  void keep() { due_ = false, drift_ = -0.5, steps_ = 0; }

  void before_step(const Point& point, double decrease);
  void after_step(double length);

  // Each of these returns whether it made a rebuild due.
  bool renew_if_moved(const Point& point);
  bool raise_precision();
  bool improve();

 private:
  Index count() const { return std::ssize(request_.blocks); }
  Index width() const { return count() ? std::ssize(request_.blocks[0]) : 0; }
  double sample_rows(Index count, Index width) const;
  bool sampled() const;
  double movement(const Point& point) const;

  Loss& loss_;
  Rows rows_;
  CurvatureRequest request_{{}, kInfinity, false};
  bool due_ = true, near_ = false;
  double enlargement_ = 1, patience_ = 1;
  Vector built_at_;
  double drift_ = 0, first_decrease_ = 0, last_decrease_ = 0;
  int steps_ = 0;
};

}  // namespace fastlogit
