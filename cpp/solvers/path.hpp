// One penalty at a sequence of strengths.
#pragma once

#include "objective/objective.hpp"
#include "solvers/report.hpp"

namespace fastlogit {

struct Path {
  const Penalty& unit;
  std::span<const double> strengths;
  std::function<void(Report)> emit;  // gets each strength's result in turn

  Index size() const { return std::ssize(strengths); }
  Penalty operator[](Index at) const { return unit.times(strengths[at]); }
};

// Solutions move smoothly along a path, so the last two point to the next. That is worth an
// evaluation where it saves a long inner solve.
class Extrapolation {
 public:
  void remember(double strength, Vector theta) {
    older_ = std::exchange(newer_, {std::log(strength), std::move(theta)});
  }

  // Moves the point, which is then evaluated, if that lowers the objective.
  void improve(const Objective& objective, double strength, const Indices& chosen,
               Point& point) const {
    const double ratio = (std::log(strength) - newer_.place) / (newer_.place - older_.place);
    if (older_.theta.size() == 0 || !(ratio > 0 && ratio < 2)) return;
    if (!point.evaluated()) objective.evaluate(point);
    const Vector last = newer_.theta(chosen), ahead = last + ratio * (last - older_.theta(chosen));
    Point guess;
    // No coefficient is carried across zero.
    const Vector direction = (last.array() * ahead.array() > 0).select(ahead, 0) - last;
    objective.step(last, direction, 1, guess.theta);
    objective.evaluate(guess);
    if (guess.value < point.value) point = std::move(guess);
  }

 private:
  struct Known {
    double place = 0;
    Vector theta;
  } older_, newer_;
};

}  // namespace fastlogit
