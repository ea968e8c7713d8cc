#pragma once

#include "solvers/method.hpp"

namespace fastlogit {

// Lets a smooth method keep a few bounds (Nocedal and Wright 2006, section 16.5). It sees a problem
// in which a coordinate that is held at its bound has no gradient and boundless curvature.
class ActiveSet final : public Method {
 public:
  explicit ActiveSet(std::unique_ptr<Method> smooth) : smooth_(std::move(smooth)) {}

  void begin(const Objective& objective, const Point& point) override;
  std::optional<CurvatureRequest> expected() const override { return smooth_->expected(); }
  void propose(const Penalty& penalty, const Point& point, double enough, Proposal& out) override;
  void before_step(const Point& point, const Proposal& proposal) override;
  void after_step(const Penalty& penalty, const Point& from, const Point& to,
                  double length) override;
  bool confirm(const Penalty& penalty, const Point& point, double enough) override;
  bool recover() override { return smooth_->recover(); }

 private:
  Point seen(const Point& point) const;
  void hold(Indices held, const Penalty& penalty, const Point& point);
  bool presses(const Penalty& penalty, const Point& point, Index at, double move) const;

  std::unique_ptr<Method> smooth_;
  Loss* loss_ = nullptr;  // only for the smooth method to begin again
  Indices bounded_, held_;
  Penalty face_;              // the smooth penalty that it sees
  double release_below_ = 0;  // the decrease at which held coordinates are looked at again
};

}  // namespace fastlogit
