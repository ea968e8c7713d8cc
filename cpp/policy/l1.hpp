// The choices of a fit with L1 terms or bounds: its working sets, its model of the curvature, how
// hard it solves that model, and whether it screens columns.
#pragma once

#include <span>

#include "objective/penalty.hpp"
#include "policy/hessian_schedule.hpp"

namespace fastlogit {

// Each step's predicted decrease so far, under one penalty.
using Decreases = std::span<const double>;

// Whether every coordinate is in the working set from the start.
bool suits_whole_working_set(const Workload& work, const Strategy& forced);
// Pinned coordinates within this share of their L1 weight of moving are candidates too.
inline constexpr double kCandidateMargin = 0.1;
// How many of those may join a working set with this many free coordinates.
Index working_set_growth(const Workload& work, Index free);
// One newcomer would cost a new Gram matrix, so a set that holds most coordinates takes them all.
inline bool is_most_coordinates(const Workload& work, Index size) {
  return 4 * size > 3 * work.layout.size();
}

bool suits_secant_start(const Workload& work, const Scaling& scaling, const Strategy& forced);
// Whether a secant start is still worth its steps. An exact model always has the last word.
bool secant_makes_progress(Decreases decreases, double enough);
inline constexpr std::size_t kSecantPairs = 10;

L1ModelKind choose_l1_model(Index size, Decreases decreases, bool secant_start,
                            const HessianSchedule& schedule, const Strategy& forced);
// Of a step on the exact Gram matrix of this size, or infinite if another model is forced.
double exact_l1_step_cost(const Workload& work, Index size, const Strategy& forced);
// Exact steps last along a path until its growing working set has made them this much dearer.
inline constexpr double kMostExactGrowth = 3;

// Whether a model on the data's columns may round them to 16 bits.
bool suits_quantized_columns(const Problem& problem, const Penalty& penalty, Selection working,
                             Decreases decreases, const Strategy& forced);

// The last steps of a long fit, whose gains count towards its gap.
Index recent_steps(Decreases decreases);

// Of coordinate descent on one model.
struct Accuracy {
  double share;           // of the decrease that may be left
  double decisive;        // a decrease below this ends the fit, so it must not be underrated
  bool distrusts_sweeps;  // their gains can die away while a flat direction still holds much more
};
// `complete` says that the working set holds every coordinate that violates the KKT conditions.
Accuracy inner_accuracy(const Workload& work, L1ModelKind kind, bool complete, Decreases decreases,
                        double enough);

// Screening solves wide dense data on a copy of its likeliest columns.
struct ScreeningSizes {
  Index room;         // for columns, in the copy
  Index least_spare;  // columns beyond those in use
  Index first_spare;  // at the start of a path

  // How many pinned coordinates to take along.
  Index spare(Index free, Index violators, bool started) const;
  // Whether a quantized copy may check the columns, if it leaves this many in doubt.
  bool allows_doubt(Index doubtful, const Strategy& forced) const {
    return forced.quantize.value_or(doubtful < least_spare);
  }
};
std::optional<ScreeningSizes> choose_screening(const Workload& work, const Strategy& forced);
// Columns further than this share of their L1 weight from moving are not worth a place in it.
inline constexpr double kScreeningMargin = 0.4;
// A gradient is in doubt if its error may be this share of its L1 weight.
inline constexpr double kDoubtfulShare = 0.05;
// This many gradients cost little more than one, as a pass waits for memory.
inline constexpr Index kCheckedTogether = 4;
// While violators are left out, the next set of columns matters more than accuracy.
inline constexpr double kIncompleteTolerance = 1e-3;

}  // namespace fastlogit
