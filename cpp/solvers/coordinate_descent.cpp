#include "solvers/coordinate_descent.hpp"

#include "runtime/random.hpp"

namespace fastlogit {
namespace {

class Descent {
 public:
  Descent(Quadratic& model, const Subproblem& problem, Team& team, Vector& x)
      : model_(model), problem_(problem), penalty_(problem.penalty), team_(team), x_(x) {
    x_ = problem.start;
    gains_.resize(x_.size());
    model_.clear();
  }

  // In a random order, as a fixed one is slow on columns that are all alike.
  double sweep(Indices& order) {
    shuffle(order, draws_);
    double gain = 0;
    for (const Index a : order) {
      if (++visits_ % 64 == 0) team_.checkpoint();
      const double curvature = model_.diagonal[a] + problem_.extra[a], l1 = penalty_.l1[a];
      const double slope = smooth_slope(a), before = x_[a];
      const double up = before - (slope + l1) / curvature, down = before - (slope - l1) / curvature;
      const double after = std::clamp(up > 0     ? up
                                      : down < 0 ? down
                                                 : 0,
                                      penalty_.lower[a], penalty_.upper[a]);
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
    double gain = sweep(order), budget = 0;
    for (const Index a : order) budget += model_.cost(a);
    const double rate = gain / budget;
    Indices best;
    double cost = 0;
    for (const Index a : order) {
      if (gains_[a] > rate * model_.cost(a)) best.push_back(a), cost += model_.cost(a);
    }
    // It pays only if they are a small part of the cost, and while they gain at a fair rate.
    if (best.empty() || cost > budget * 0.15) return gain;
    for (double spent = 0; spent < budget; spent += cost) {
      const double more = sweep(best);
      gain += more;
      if (more < 0.3 * rate * cost) break;
    }
    return gain;
  }

  Indices free() const {
    Indices members;
    for (Index a = 0; a < x_.size(); ++a) {
      if (!penalty_.pins(a, x_[a])) members.push_back(a);
    }
    return members;
  }

  double solve_face(double enough) {
    const Face face = current_face();
    if (face.members.empty()) return 0;
    const Vector before = x_;
    Vector step = model_.face_step(face, enough, team_);
    for (int attempt = 0; attempt < 4; ++attempt, step /= 5) {
      const Vector clipped = step.cwiseMax(face.lowest).cwiseMin(face.highest);
      x_(face.members) = before(face.members) + clipped;
      x_ = x_.cwiseMax(penalty_.lower).cwiseMin(penalty_.upper);
      restore_model();
      double gain = 0;
      for (Index i = 0; i < step.size(); ++i) {
        const Index a = face.members[i];
        gain += (x_[a] - before[a]) * (face.pull[i] + pull(a, before[a])) / 2;
      }
      // The partners of a clipped coordinate have gone too far, which a few sweeps repair.
      Indices members = face.members;
      for (int repair = 0; repair < 3 && clipped != step; ++repair) {
        const double regained = focused_sweep(members);
        gain += regained;
        if (gain > 0 || regained < -gain) break;
      }
      if (gain >= 0) return gain;
    }
    x_ = before;
    restore_model();
    return 0;
  }

 private:
  double smooth_slope(Index a) const {
    return problem_.gradient[a] + model_.slope(a) + problem_.extra[a] * (x_[a] - problem_.start[a]);
  }
  double pull(Index a, double side) const {
    return -smooth_slope(a) - std::copysign(penalty_.l1[a], side);
  }

  Face current_face() const {
    Face face{free(), {}, {}, {}, {}};
    face.extra = problem_.extra(face.members);
    face.pull = face.lowest = face.highest = face.extra;
    for (Index i = 0; i < face.pull.size(); ++i) {
      const Index a = face.members[i];
      const bool kink = penalty_.l1[a] > 0;
      face.pull[i] = pull(a, x_[a]);
      face.lowest[i] = std::max(penalty_.lower[a], kink && x_[a] > 0 ? 0 : -kInfinity) - x_[a];
      face.highest[i] = std::min(penalty_.upper[a], kink && x_[a] < 0 ? 0 : kInfinity) - x_[a];
    }
    return face;
  }

  void restore_model() {
    model_.clear();
    for (Index a = 0; a < x_.size(); ++a) {
      if (a % 64 == 63) team_.checkpoint();
      if (x_[a] != problem_.start[a]) model_.move(a, x_[a] - problem_.start[a]);
    }
  }

  Quadratic& model_;
  const Subproblem& problem_;
  const Penalty& penalty_;
  Team& team_;
  Vector& x_;
  Vector gains_;  // at each coordinate's last visit
  std::uint64_t draws_ = 0, visits_ = 0;
};

}  // namespace

double coordinate_descent(Quadratic& model, const Subproblem& problem, Accuracy accuracy,
                          Team& team, Vector& x) {
  constexpr int kMostRounds = 50;
  Descent descent(model, problem, team, x);
  Indices everything = all_indices(x.size());
  double total = descent.sweep(everything), gain = total;
  const auto negligible = [&] { return accuracy.share * std::max(total, accuracy.decisive * 0.5); };
  for (int round = 0; round < kMostRounds && gain > 0; ++round) {
    // Sweeps of the free coordinates go on until they have cost as much as solving their face.
    Indices free = descent.free();
    bool converging = false;
    for (double spent = 0; spent < model.face_cost(std::ssize(free)) && !converging; ++spent) {
      const double before = std::exchange(gain, descent.focused_sweep(free));
      total += gain;
      converging = gain < before && gain * before / (before - gain) <= negligible();
    }
    if (!converging || total <= accuracy.decisive) total += descent.solve_face(negligible() / 10);
    total += gain = descent.sweep(everything);
    if (gain <= negligible()) break;
  }
  return total;
}

}  // namespace fastlogit
