// Which solver runs, and on what it starts.
#pragma once

#include "objective/penalty.hpp"
#include "policy/cost_model.hpp"
#include "policy/strategy.hpp"

namespace fastlogit {

// Resolves `automatic`. Newton's method has no choice of preconditioner, so forcing one rules it
// out.
Algorithm choose_algorithm(const Workload& work, Algorithm asked, const Strategy& forced);

// Whether to go past the tolerance, until the rest is lost in rounding.
inline bool suits_polishing(const Workload& work, Algorithm algorithm) {
  return is_small(work) && algorithm != Algorithm::gd;
}

// Whether several such fits should each have a thread, as one cannot keep them all busy.
bool suits_one_thread(Shape shape, Algorithm algorithm);

struct Start {
  bool cold;                // all coefficients are zero
  Index rarest_class_rows;  // 0 if the start is the user's own, which needs no warm-up
  Index max_iterations;
};

// The cheap losses that a fit runs on before X itself.
struct Stages {
  Index subsample_every;  // 1 for no warm-up
  bool quantize;
};
Stages choose_stages(const Workload& work, Algorithm algorithm, Start start,
                     const Strategy& forced);

// A warm-up's limits. Sampling leaves a gap of about size / rows in any case.
inline constexpr Index kWarmUpIterations = 12;
inline double warm_up_tolerance(const Workload& work, Index every) {
  return 0.5 * double(work.layout.size() * every) / double(work.shape.rows);
}
// A rare column may separate the few rows that have it. A prior of this variance, on what a
// coordinate adds to any score, holds it back.
inline constexpr double kWarmUpVariance = 4;

// Whether L-BFGS should keep a penalty's bounds. Each change of those that hold costs it its
// history.
bool suits_active_set(const Workload& work, const Family& family, const Penalty& penalty,
                      const Strategy& forced);
// After this many iterations, proximal Newton takes over.
inline constexpr Index kMostActiveSetIterations = 200;

bool suits_extrapolation(const Workload& work, Algorithm algorithm, bool screened,
                         const Strategy& forced);

}  // namespace fastlogit
