#pragma once

#include "linalg/algebra.hpp"

namespace fastlogit {

// Preconditioned conjugate gradients (Hestenes and Stiefel 1952), which maximise
// negative_gradient'step - step'H step / 2. The caller iterates until it has seen enough.
class ConjugateGradients {
 public:
  using Map = std::function<Vector(const Vector&)>;

  // A direction is flat if H gives it less than `flat` times the preconditioner's curvature.
  ConjugateGradients(Map times, Map precondition, Vector negative_gradient, double flat)
      : step(Vector::Zero(negative_gradient.size())),
        residual(std::move(negative_gradient)),
        times_(std::move(times)),
        precondition_(std::move(precondition)),
        direction_(precondition_(residual)),
        flat_(flat),
        norm_(residual.dot(direction_)),
        direction_norm_(norm_) {}

  Vector step, residual;
  double gain = 0, last_gain = 0;
  Index products = 0;

  // What is left to gain, if the preconditioner were H.
  double remaining() const { return norm_ / 2; }

  // Returns whether another iteration can help.
  bool iterate() {
    if (!(norm_ > 0)) return false;
    const Vector product = times_(direction_);
    ++products;
    const double curvature = direction_.dot(product);
    if (!(curvature > 0)) return false;
    const double length = norm_ / curvature;
    step += length * direction_;
    gain += last_gain = length * norm_ / 2;
    // There is no minimum along a flat direction, and further steps would only add noise.
    if (curvature < flat_ * direction_norm_) return false;
    residual -= length * product;
    const Vector preconditioned = precondition_(residual);
    const double before = std::exchange(norm_, residual.dot(preconditioned)), kept = norm_ / before;
    direction_ = preconditioned + kept * direction_;
    direction_norm_ = norm_ + kept * kept * direction_norm_;
    return true;
  }

 private:
  Map times_, precondition_;
  Vector direction_;
  double flat_, norm_, direction_norm_;
};

}  // namespace fastlogit
