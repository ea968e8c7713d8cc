#include "solvers/stopping.hpp"

namespace fastlogit {
namespace {

constexpr double kSmall = 1e-8;      // a step that gains less should hardly move the scores
constexpr double kRounded = 2e-10;   // a 16-bit copy of X has no more to tell
constexpr double kMurky = 1e-10;     // nearly equal columns can stall a good model here
constexpr double kRunaway = 1e-11;   // a long step that gains this little is heading for infinity
constexpr double kStalling = 1e-3;   // of the loss's noise: from here on, it may stall any model
constexpr double kFlat = 1e-18;      // no outlier within the accepted range hides a gain this deep
constexpr double kPolished = 1e-19;  // coefficients then have about ten digits
constexpr double kNothing = 1e-28;

// A saturating row's score moves by 1 in each Newton step. A stale or sampled Hessian, or twin
// columns that share the move, can make that look many times smaller.
constexpr double kLongMove = 0.2, kVisibleMove = 0.02;

// The most that one coordinate's step moves any score, unless that is little beside its own size.
double longest_move(const Loss& loss, const Vector& theta, const Vector& direction) {
  double longest = 0;
  for (Index first = 0; first < loss.size(); first += loss.width()) {
    for (Index j = 0; j < loss.width(); ++j) {
      const double step = std::abs(direction[first + j]), move = step * loss.scaling.reach[j];
      if (move > longest && step > 1e-3 * std::abs(theta[first + j])) longest = move;
    }
  }
  return longest;
}

}  // namespace

Stopping::Stopping(const Loss& loss, const Options& options, bool polish)
    : loss_(loss),
      tolerance_(options.tolerance),
      target_(polish ? std::min(tolerance_, kPolished) : tolerance_),
      polish_(polish),
      rough_(options.rough) {}

bool Stopping::judge(const Point& point, const Proposal& proposal, Report& report) {
  report.gap = gap_ = proposal.gap / point.value;
  decrease_ = proposal.decrease / point.value;

  if (loss_.noise > kExactNoise && (decrease_ <= kRounded || proposal.delicate)) return true;

  // A small gap means little while some score is still moving: the curvature of an extreme or
  // separated row hides what the other rows have to gain.
  const bool close = !rough_ && gap_ <= kForesight * std::max(tolerance_, kSmall);
  const double move = close ? longest_move(loss_, point.theta, proposal.direction) : 0;
  moving_ = move > kVisibleMove;
  report.runaway =
      decrease_ <= kSmall && (report.runaway || (move > kLongMove && decrease_ <= kRunaway));

  const bool may_stall = acceptable() || decrease_ <= kStalling * loss_.noise ||
                         (proposal.trust != Trust::never && gap_ <= kMurky);
  if (decrease_ < lowest_decrease_ / 2 || !may_stall) idle_ = 0, lowest_decrease_ = decrease_;
  if (decrease_ <= kNothing || ++idle_ > (moving_ ? 50 : 10)) return true;
  if (moving_) return decrease_ <= kFlat;
  if (gap_ <= target_) return true;

  // The last step, which needs no pass, should gain about as much as the one before it did.
  const double foreseen = 3 * gap_ * gap_ / last_gap_;
  const bool foreseeable =
      !polish_ && proposal.trust == Trust::if_tested && length_ == 1 && std::isfinite(last_gap_);
  if (!foreseeable || gap_ > kForesight * target_ || foreseen > target_) return false;
  report.gap = foreseen;
  return true;
}

bool Stopping::trusts(const Proposal& proposal) const {
  return !moving_ &&
         (proposal.trust == Trust::always || (proposal.trust == Trust::if_tested && length_ >= 1));
}

Stop Stopping::without_a_step() const {
  return acceptable() ? Stop::converged : decrease_ <= kSmall ? Stop::rounding : Stop::stalled;
}

}  // namespace fastlogit
