// When a fit is searched for flat directions, and on which coordinates. A direction is flat if its
// curvature is under about 1e-12 of its coordinates' own, so that a float64 Hessian loses it.
#pragma once

#include "objective/objective.hpp"
#include "policy/cost_model.hpp"

namespace fastlogit {

// A Hessian counts as singular if a pivot keeps less than this share of its diagonal entry.
inline constexpr double kRegularPivot = 1e-8;
// Two pivots can share one flat direction, each with the root of its curvature. So it takes pivots
// above this share to rule one out.
inline constexpr double kSafePivot = 1e-6;

// A fit has stalled after this many steps that did not rule out a flat direction.
inline constexpr Index kStalledSteps = 128;

// Whether to search before the fit's end, which may be hundreds of short steps away. `steps` counts
// those that did not rule out a flat direction, and `searched_at` is their number at the last
// search. `singular` says that the fit has factored a Hessian itself, and met a smaller pivot.
bool is_flat_search_due(Index steps, Index searched_at, bool singular);

struct FlatSearch {
  Indices coordinates;       // rising; empty if there is nothing to find, or no way to afford it
  bool whole = false;        // they are all the coordinates that may move
  bool unpenalised = false;  // some of their coefficients are, so that rows may be separated
  Indices weak = {};         // the weakly penalised ones, if a step on those alone is far cheaper
};

FlatSearch choose_flat_search(const Loss& loss, const Penalty& penalty, const Point& point,
                              bool singular);

}  // namespace fastlogit
