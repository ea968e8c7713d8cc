// Models of the loss's curvature H on a working set, for coordinate descent to move in.
#pragma once

#include "linalg/cholesky.hpp"
#include "objective/column_store.hpp"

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

// Tracks H d as coordinates of d move.
class Quadratic {
 public:
  virtual ~Quadratic() = default;

  Vector diagonal;
  double work = 0;         // nanoseconds of visits and face steps, by the cost model
  bool cut_short = false;  // the last face step met more limits than it could follow

  virtual void clear() = 0;
  virtual void move(Index at, double amount) = 0;
  virtual double slope(Index at) const = 0;

  // Of visiting a coordinate, in nanoseconds.
  virtual double cost(Index) const { return 60; }
  // In sweeps over a face of this size.
  virtual double face_cost(Index) const { return 8; }
  // By conjugate gradients, until an iteration gains less than `enough`. It may change d, and the
  // step may pass the limits.
  virtual Vector face_step(const Face& face, double enough, ThreadPool& pool);

 protected:
  // Multiplies by H on these coordinates, closely enough for a direction. It may change d.
  using Product = std::function<Vector(const Vector&)>;
  virtual Product product_on(const Indices& members, ThreadPool& pool);
};

// Holds H itself, so that a sweep does not depend on the number of rows.
class GramModel final : public Quadratic {
 public:
  explicit GramModel(Matrix hessian);

  void clear() override { slopes_.setZero(hessian_.rows()); }
  void move(Index at, double amount) override { slopes_ += amount * hessian_.col(at); }
  double slope(Index at) const override { return slopes_[at]; }
  double cost(Index) const override { return 0.15 * double(hessian_.rows()) + 20; }
  double face_cost(Index size) const override;
  Vector face_step(const Face& face, double enough, ThreadPool& pool) override;

  // The BFGS update for a step and the change in the gradient over it.
  void learn(const Vector& step, const Vector& change);
  double smallest_pivot = 1;  // of the last face

 private:
  Matrix hessian_;
  Vector slopes_;
  Cholesky cholesky_;
};

struct SecantPair {
  Vector step, change;
};

// The diagonal plus BFGS updates (Scheinberg and Tang 2016).
std::unique_ptr<Quadratic> secant_model(const Vector& diagonal, const std::deque<SecantPair>& pairs,
                                        const Indices& working);

}  // namespace fastlogit
