// Models of the loss's curvature H on a working set, for coordinate descent to move in.
#pragma once

#include "policy/cost_model.hpp"

namespace fastlogit {

// The coordinates that are off their kinks and bounds, where the problem is a plain quadratic:
// maximise negative_gradient'step - step'(H + extra)step / 2, with lowest <= step <= highest.
struct Face {
  Indices members;
  Vector negative_gradient, extra, lowest, highest;
  Vector to_kink;  // how far each is from its kink; very far if it has none
  // If the step may end the fit: the most that may stay hidden along any one flat direction.
  double most_hidden = kInfinity;
};

struct FaceStep {
  Vector step;
  double cost;             // in nanoseconds, by the cost model
  bool cut_short = false;  // limits may keep much of its gain out of reach
};

// Tracks H d as coordinates of d move.
class Quadratic {
 public:
  virtual ~Quadratic() = default;

  const Vector& diagonal() const { return diagonal_; }

  virtual void clear() = 0;
  virtual void move(Index at, double amount) = 0;
  virtual double slope(Index at) const = 0;

  // Of visiting a coordinate, in nanoseconds.
  virtual double cost(Index) const { return kVisitCost; }
  // Of X, in visits and face steps of this cost.
  virtual double entries_read(double /*cost*/) const { return 0; }
  // In sweeps over a face of this size.
  virtual double face_cost(Index) const { return 8; }
  // By conjugate gradients, until an iteration gains less than `enough`. It may change d, and the
  // step may pass the limits.
  virtual FaceStep face_step(const Face& face, double enough, ThreadPool& pool);
  // It makes d a vector on these coordinates, and returns their slopes.
  using Product = std::function<Vector(const Vector&)>;
  virtual Product product_on(const Indices& members, ThreadPool& pool);

 protected:
  Vector diagonal_;
};

// A step, and the change in the loss's gradient over it.
struct SecantPair {
  Vector step, change;
};

}  // namespace fastlogit
