// What every solver takes and returns.
#pragma once

#include <functional>
#include <vector>

#include "linalg/algebra.hpp"
#include "policy/strategy.hpp"

namespace fastlogit {

struct Options {
  Algorithm algorithm = Algorithm::automatic;
  double tolerance = 1e-8;  // on the relative gap in the objective
  Index max_iterations = 1000;
  double separated_below = 0;   // an objective this low proves that there is no minimum
  Index rarest_class_rows = 0;  // sizes a warm-up; 0 if the start is better than one would be
  Strategy strategy = {};
  std::function<void(Index iteration, double objective, double gap)> progress = {};

  // The solver sets these for its stages.
  bool rough = false;   // the result is only a start, so its gap need not be certain
  bool polish = false;  // go past the tolerance, until the rest is lost in rounding
};

enum class Stop {
  converged,  // the estimated gap is within the tolerance
  rounding,   // rounding errors hide any further progress
  separated,  // the classes are perfectly separated
  max_iterations,
  stalled,  // no step lowers the objective, though the gap is not small
};

struct Report {
  Vector theta;
  Algorithm algorithm = Algorithm::automatic;
  Stop stop = Stop::max_iterations;
  Index iterations = 0;
  double passes = 0, loss = 0, objective = 0;
  double gap = kInfinity;  // estimated, and relative to the objective
  // Some scores kept moving when the objective no longer did, as they do under quasi-separation.
  bool runaway = false;
  std::vector<double> history;  // the objective at the start and after each iteration
};

}  // namespace fastlogit
