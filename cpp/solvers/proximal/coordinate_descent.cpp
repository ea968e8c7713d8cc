#include "solvers/proximal/coordinate_descent.hpp"

#include "runtime/random.hpp"
#include "solvers/proximal/kinks.hpp"

namespace fastlogit {
namespace {

// A focus pays only if it is this small a part of a sweep's cost, and while it gains at this share
// of the sweep's rate.
constexpr double kLargestFocus = 0.15, kLeastFocusRate = 0.3;
// A relaxation of 2 - 1 / speed moves twins about that much faster. Each sweep adds this to it.
constexpr double kSpeedGrowth = 0.7;
// A clipped face step is cut by this factor, down to this length, with a few sweeps to repair each.
constexpr double kFaceCut = 5, kShortestFaceStep = 0.005;
constexpr int kMostRepairs = 3;

class Descent {
 public:
  Descent(Quadratic& model, const Subproblem& problem, bool focuses, ThreadPool& pool)
      : model_(model),
        problem_(problem),
        penalty_(problem.penalty),
        focuses_(focuses),
        pool_(pool),
        x_(problem.start),
        gains_(x_.size()) {
    model_.clear();
  }

  InnerSolution finish(double decrease) && { return {std::move(x_), decrease, cost_}; }
  // As in the last FaceStep.
  bool cut_short() const { return cut_short_; }

  // In a random order, as a fixed one is slow on columns that are all alike.
  double sweep(Indices& order) {
    shuffle(order, draws_);
    return visit(order, 1);
  }

  // Each step is `relaxation` times the best one, but stops at a kink. Any factor under 2 gains.
  double visit(const Indices& order, double relaxation) {
    cost_ += cost(order);
    double gain = 0;
    for (const Index a : order) {
      if (++visits_ % 64 == 0) pool_.checkpoint();
      const double curvature = model_.diagonal()[a] + problem_.extra[a], l1 = penalty_.l1[a];
      const double slope = smooth_slope(a, model_.slope(a)), before = x_[a];
      const double up = before - (slope + l1) / curvature, down = before - (slope - l1) / curvature;
      const double best = up > 0 ? up : down < 0 ? down : 0;
      const double further = best + (relaxation - 1) * (best - before);
      const bool passes_kink = l1 > 0 && (best == 0 || (further > 0) != (best > 0));
      const double after =
          std::clamp(passes_kink ? 0 : further, penalty_.lower[a], penalty_.upper[a]);
      const double step = after - before;
      gain += gains_[a] =
          -step * (slope + curvature * step / 2) - l1 * (std::abs(after) - std::abs(before));
      if (step == 0) continue;
      x_[a] = after;
      model_.move(a, step);
    }
    return std::max(gain, 0.0);
  }

  // A sweep, and then more of the coordinates that gained most for their cost. In sparse data the
  // slow ones are rare columns that share their rows, and those are nearly free to visit.
  double focused_sweep(Indices& order) {
    double gain = sweep(order) + follow_null_space();
    if (!focuses_) return gain;
    const double budget = cost(order), rate = gain / budget;
    Indices best;
    for (const Index a : order) {
      if (gains_[a] > rate * model_.cost(a)) best.push_back(a);
    }
    const double price = cost(best);
    if (best.empty() || price > budget * kLargestFocus) return gain;
    // Twins crawl along their flat direction, and over-relaxation (Young 1950) speeds them up.
    double speed = 1;
    for (double spent = 0; spent < budget; spent += price, speed += kSpeedGrowth) {
      const double more = visit(best, 2 - 1 / speed);
      gain += more;
      if (more < kLeastFocusRate * rate * price) break;
    }
    // It leaves the steep directions swinging, until it is wound down.
    while (speed > 1) gain += visit(best, 2 - 1 / (speed = std::max(speed / 2, 1.0)));
    return gain;
  }

  double cost(const Indices& chosen) const {
    double total = 0;
    for (const Index a : chosen) total += model_.cost(a);
    return total;
  }

  Indices free() const {
    Indices members;
    for (Index a = 0; a < x_.size(); ++a) {
      if (!penalty_.pins(a, x_[a])) members.push_back(a);
    }
    return members;
  }

  // The face's step may pass kinks. Cutting off the coordinates that do is usually best. Along a
  // flat direction, as when one-hot columns add up to the intercept, all must move together
  // instead.
  double solve_face(double enough, double most_hidden) {
    Face face = current_face();
    face.most_hidden = most_hidden;
    if (face.members.empty()) return 0;
    const FaceStep solved = model_.face_step(face, enough, pool_);
    const Vector before = x_, &step = solved.step;
    cost_ += solved.cost;
    cut_short_ = solved.cut_short;
    const auto move_by = [&](const Vector& change) {
      x_ = before;
      x_(face.members) += change;
      x_ = x_.cwiseMax(penalty_.lower).cwiseMin(penalty_.upper);
      const Vector slopes = restore_model(face.members);
      double gain = 0;
      for (Index i = 0; i < change.size(); ++i) {
        const Index a = face.members[i];
        gain += (x_[a] - before[a]) *
                (face.negative_gradient[i] + negative_gradient(a, slopes[i], before[a])) / 2;
      }
      return gain;
    };
    const auto clip = [&](double length) -> Vector {
      return (length * step).cwiseMax(face.lowest).cwiseMin(face.highest);
    };

    LineMinimum straight;
    for (double length = 1; length > std::max(straight.length, kShortestFaceStep);
         length /= kFaceCut) {
      const bool clipped = clip(length) != length * step;
      if (clipped && length == 1) straight = search_straight(face, before, step);
      double gain = move_by(clip(length));
      // The partners of a clipped coordinate have gone too far, which a few sweeps repair.
      Indices members = face.members;
      for (int repair = 0; repair < kMostRepairs && clipped; ++repair) {
        const double regained = focused_sweep(members);
        gain += regained;
        if (gain > straight.gain || regained < straight.gain - gain) break;
      }
      if (gain >= straight.gain) return gain;
    }
    Vector change = straight.length * step;
    if (straight.stopper >= 0) change[straight.stopper] = -before[face.members[straight.stopper]];
    move_by(change);
    return straight.gain;
  }

 private:
  // The exact minimum along a step from `from`, through the kinks and up to the bounds.
  LineMinimum search_straight(const Face& face, const Vector& from, const Vector& step) {
    const double curvature =
        face.extra.dot(step.cwiseAbs2()) + step.dot(model_.product_on(face.members, pool_)(step));
    double longest = 1;
    std::vector<Kink> kinks;
    for (Index i = 0; i < step.size(); ++i) {
      const Index a = face.members[i];
      if (step[i] == 0) continue;
      longest = std::min(longest,
                         ((step[i] > 0 ? penalty_.upper : penalty_.lower)[a] - from[a]) / step[i]);
      if (penalty_.l1[a] > 0 && from[a] * step[i] < 0)
        kinks.push_back({-from[a] / step[i], 2 * penalty_.l1[a] * std::abs(step[i]), i});
    }
    return search_kinks(-face.negative_gradient.dot(step), std::max(curvature, 0.0),
                        std::move(kinks), longest);
  }

  // Moving a group alike changes only the penalty. Single coordinates would crawl that way, so each
  // group goes straight to the best place, which for L1 puts its median at zero (Friedman, Hastie
  // and Tibshirani 2010).
  double follow_null_space() {
    double gain = 0;
    for (const Indices& group : problem_.null_groups) {
      const double l1 = penalty_.l1[group[0]], curvature = problem_.extra(group).sum();
      const Vector own = x_(group), start = problem_.start(group);
      const double slope = penalty_.l2(group).dot(start) + problem_.extra(group).dot(own - start);
      for (const double way : {1.0, -1.0}) {
        std::vector<Kink> kinks;
        for (const Index a : group) {
          if (way * x_[a] < 0) kinks.push_back({std::abs(x_[a]), 2 * l1, a});
        }
        const double uphill = way * slope + l1 * double(own.size() - 2 * std::ssize(kinks));
        if (uphill > 0 || (uphill == 0 && (own.array() == 0).any())) continue;
        const LineMinimum best = search_kinks(uphill, curvature, std::move(kinks), kInfinity);
        gain += best.gain;
        for (const Index a : group) x_[a] += way * best.length, model_.move(a, way * best.length);
        break;
      }
    }
    return std::max(gain, 0.0);
  }

  // Both take the model's own slope.
  double smooth_slope(Index a, double own) const {
    return problem_.gradient[a] + own + problem_.extra[a] * (x_[a] - problem_.start[a]);
  }
  double negative_gradient(Index a, double own, double side) const {
    return -smooth_slope(a, own) - std::copysign(penalty_.l1[a], side);
  }

  Face current_face() const {
    Face face{free(), {}, {}, {}, {}, {}};
    face.extra = problem_.extra(face.members);
    face.negative_gradient = face.lowest = face.highest = face.to_kink = face.extra;
    for (Index i = 0; i < face.negative_gradient.size(); ++i) {
      const Index a = face.members[i];
      const bool kink = penalty_.l1[a] > 0;
      face.negative_gradient[i] = negative_gradient(a, model_.slope(a), x_[a]);
      face.to_kink[i] = kink ? std::abs(x_[a]) : 1e100;
      face.lowest[i] = std::max(penalty_.lower[a], kink && x_[a] > 0 ? 0 : -kInfinity) - x_[a];
      face.highest[i] = std::min(penalty_.upper[a], kink && x_[a] < 0 ? 0 : kInfinity) - x_[a];
    }
    return face;
  }

  // Brings the model to x, and returns its slopes on these rising coordinates.
  Vector restore_model(const Indices& members) {
    pool_.checkpoint();
    Indices moved = members;
    for (Index a = 0; a < x_.size(); ++a) {
      if (x_[a] != problem_.start[a] && !std::ranges::binary_search(members, a)) moved.push_back(a);
    }
    return model_.product_on(moved, pool_)(x_(moved) - problem_.start(moved))
        .head(std::ssize(members));
  }

  Quadratic& model_;
  const Subproblem& problem_;
  const Penalty& penalty_;
  const bool focuses_;
  ThreadPool& pool_;
  Vector x_;
  Vector gains_;  // at each coordinate's last visit
  std::uint64_t draws_ = 0, visits_ = 0;
  double cost_ = 0;
  bool cut_short_ = false;
};

}  // namespace

InnerSolution coordinate_descent(Quadratic& model, const Subproblem& problem, Accuracy accuracy,
                                 const Strategy& forced, ThreadPool& pool) {
  constexpr int kMostRounds = 50;
  constexpr double kNearlyAll = 0.8, kFastContraction = 0.4;
  Descent descent(model, problem, forced.focus_sweeps != false, pool);
  Indices everything = all_indices(problem.start.size());
  double total = descent.sweep(everything), gain = total;
  const auto negligible = [&] { return accuracy.share * std::max(total, accuracy.decisive * 0.5); };
  bool looked_again = false;
  for (int round = 0; round < kMostRounds && gain > 0; ++round) {
    const double at_start = total;
    // Sweeps of the free coordinates go on until they have cost as much as solving their face, or
    // for as long as their gains fall fast.
    Indices free = descent.free();
    // Where nearly all are free, sweeps take the others along and need no check afterwards.
    const bool whole = descent.cost(free) > kNearlyAll * descent.cost(everything);
    if (whole) free = everything;
    bool converging = false, making_progress = false;
    for (double spent = 0;
         (spent < model.face_cost(std::ssize(free)) || making_progress) && !converging; ++spent) {
      const double before = std::exchange(gain, descent.focused_sweep(free));
      total += gain;
      making_progress = gain < kFastContraction * before;
      converging = gain < before && gain * before / (before - gain) <= negligible();
    }
    converging = converging && !accuracy.distrusts_sweeps;
    if (whole && converging && total > accuracy.decisive) break;
    const bool decisive = total <= accuracy.decisive;
    // Nested factors can have more flat directions than one step follows to their kinks. A sweep
    // in between would free those coordinates again.
    for (bool again = !converging || decisive; again;) {
      const std::size_t size = descent.free().size();
      total += descent.solve_face(negligible() / 10, decisive ? accuracy.decisive : kInfinity);
      again = (decisive || accuracy.distrusts_sweeps) && descent.cut_short() &&
              descent.free().size() < size;
    }
    const Indices face = descent.free();
    total += gain = descent.sweep(everything);
    if (gain > negligible()) continue;
    // A newcomer gains little alone, and yet its twin may now give way to it along a flat
    // direction.
    const bool settled = looked_again && total - at_start <= negligible();
    if (total > accuracy.decisive || settled || std::ranges::includes(face, descent.free())) break;
    looked_again = true;
  }
  return std::move(descent).finish(total);
}

}  // namespace fastlogit
