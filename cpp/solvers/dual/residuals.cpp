#include "solvers/dual/residuals.hpp"

#include "family/packed_probabilities.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// The shares of a row's squared norm that hold its step back. Less than all over-relaxes the step.
// Under an L1 term, columns at zero count for little, as most will stay there.
constexpr double kOfSmoothNorm = 0.7, kOfIdleNorm = 0.25;
// Steps diverge past twice the best length. Half of the overlap is taken, as the other rows of a
// batch seldom all have the greatest curvature and the same sign.
constexpr double kLongestStep = 2, kOfOverlap = 0.5;
// The curvature between the old residual and the new one can exceed that at either. So these shares
// of the last curvature, and of the distance, are the least that is assumed.
constexpr double kOfLastCurvature = 0.5, kOfDistance = 0.25;
constexpr float kFirstCurvature = 0.5;
constexpr double kLeastStep = 1e-15;  // subnormal numbers are slow

bool has_coupled_outputs(const Family& family) {
  switch (family.traits.row_curvature) {
    case RowCurvature::scalar:
      break;
    case RowCurvature::diagonal_less_outer:
      return true;
  }
  return false;
}

}  // namespace

Residuals::Residuals(const RowLoss& loss, const RowBatches& copy, Selection order,
                     double mean_weight)
    : family_(loss.problem.family),
      copy_(copy),
      outputs_(family_.traits.outputs),
      blocks_(3 * outputs_ * RowBatches::kMostRows) {
  const Rows& rows = loss.rows;
  const Index size = std::ssize(order) * outputs_;
  residuals_.zeros(size);
  std::fill_n(curvatures_.reserve(size), size, kFirstCurvature);
  for (const Index row : order) {
    targets_.push_back(rows.outcomes.targets[row]);
    if (rows.outcomes.weights) weights_.push_back(rows.outcomes.weights[row] / mean_weight);
  }
  if (rows.offsets)
    offsets_ = Matrix::Map(rows.offsets, rows.x->shape.rows, outputs_)(order, Eigen::all);
}

void Residuals::visit(Index batch, double reach, double caution, BatchTable& table, Epoch& epoch) {
  const Range places = copy_.places(batch);
  const Index count = places.size(), stride = round_up(count, kWidth);
  const auto block = [&](Index number) {
    return ScoreBlock{&blocks_[number * outputs_ * stride], count, outputs_, stride};
  };
  // The first holds the scores, then their residuals, and last the steps.
  const ScoreBlock steps = block(0), state = block(1), active = block(2);
  copy_.score(batch, table, steps, active);
  for (Index k = 0; offsets_.size() && k < outputs_; ++k)
    output_array(steps, k) += offsets_.col(k).segment(places.begin, count).array();
  const Outcomes outcomes =
      Outcomes{targets_.data(), weights_.empty() ? nullptr : weights_.data()}.from(places.begin);
  epoch.loss += family_.evaluate(steps, outcomes, state);
  const bool coupled = has_coupled_outputs(family_), smooth = table.thresholds.empty();
  for (Index k = 0; k < outputs_; ++k)
    coupled ? family_.couplings(state[k], count, state[k])
            : family_.curvatures(state[k], count, state[k]);

  float *const residuals = &residuals_[places.begin * outputs_],
               *const curvatures = &curvatures_[places.begin * outputs_];
  const double resistance = caution * (smooth ? kOfSmoothNorm : 1);
  Doubles gain{};
  for_vectors(count, [&](Index at, auto lanes) {
    const Doubles weight = load_weights(outcomes.weights, at, lanes);
    const Doubles whole = reach * load(copy_.norms() + places.begin + at, lanes);
    const Doubles overlap = kOfOverlap * reach * load(copy_.overlaps() + places.begin + at, lanes);
    // Newton's step for each output, as if it were alone.
    Doubles all_steps{}, all_shares{};
    for (Index k = 0, own = at; k < outputs_; ++k, own += count) {
      const Doubles distance = load(steps[k] + at, lanes) - load(residuals + own, lanes);
      const Doubles kept =
          max(load(state[k] + at, lanes), kOfLastCurvature * load(curvatures + own, lanes));
      store_as(curvatures + own, kept, lanes);
      const Doubles curvature = max(weight * kept, -kOfDistance * negative_abs(distance)) + 1e-100;
      const Doubles norm =
          smooth ? whole
                 : kOfIdleNorm * whole + (1 - kOfIdleNorm) * reach * load(active[k] + at, lanes);
      const Doubles length = 1.0 / max(1.0 + resistance * curvature * norm,
                                       (1.0 + curvature * (norm + overlap)) / kLongestStep);
      gain += distance * distance * length / curvature;
      store(steps[k] + at, distance * length);
      store(state[k] + at, curvature * length);
      all_steps += distance * length, all_shares += curvature * length;
    }
    // Coupled residuals must still add up to zero.
    const Doubles excess = coupled ? all_steps / (all_shares + kTiny) : Doubles{};
    for (Index k = 0, own = at; k < outputs_; ++k, own += count) {
      const Doubles exact = load(steps[k] + at) - excess * load(state[k] + at);
      const Doubles step = negative_abs(exact) > -kLeastStep ? 0 : exact;
      store_as(residuals + own, load(residuals + own, lanes) + step, lanes);
      store(steps[k] + at, -reach * step);
    }
  });
  epoch.gain += sum(gain) / 2;
  copy_.add(batch, steps, table);
}

}  // namespace fastlogit
