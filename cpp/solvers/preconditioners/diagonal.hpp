#pragma once

#include "solvers/preconditioners/preconditioner.hpp"

namespace fastlogit {

// The Hessian's diagonal, for columns centred on their curvature-weighted means. That uncouples
// each intercept from its columns.
class Diagonal : public Preconditioner {
 public:
  // `sums` is a Curvature's diagonal, of which it believes the share `damping`.
  Diagonal(Matrix sums, const Problem& problem, const Penalty& penalty, const Point& point,
           double damping)
      : Preconditioner(problem),
        sums_(std::move(sums)),
        damping_(damping),
        inverse_(layout_.size()) {
    assert(sums_.rows() == layout_.size() && sums_.cols() == 2);
    Diagonal::factor(penalty, point);
  }

  void factor(const Penalty& penalty, const Point& point) override {
    // Centring cancels digits, so this much of an entry is always kept.
    constexpr double kLeastKept = 1e-10;
    floored_ = false;
    const auto own = sums_.col(0), with_intercept = sums_.col(1);
    for (Index k = 0; k < layout_.outputs; ++k) {
      set_means(penalty, k, part(with_intercept, layout_.coordinates(k)));
      problem_.pool.slices(layout_.width(), [&](Range columns) {
        for (Index j = columns.begin, at = layout_.coordinate(k, j); j < columns.end; ++j, ++at) {
          const double centred =
              std::max(own[at] - means_[at] * with_intercept[at], kLeastKept * own[at]);
          inverse_[at] = 1 / floored_curvature(penalty, point, at, j, damping_ * centred);
        }
      });
    }
  }

  void solve(Vector& vector) const override {
    for (Index k = 0; k < layout_.outputs; ++k) {
      const double intercept = vector[layout_.intercept(k)];
      vector[layout_.intercept(k)] -= problem_.pool.sum(layout_.width(), [&](Range columns) {
        const Range range = layout_.coordinates(k, columns);
        auto own = part(vector, range);
        own = (own - intercept * part(means_, range)).cwiseProduct(part(inverse_, range));
        return own.dot(part(means_, range));
      });
    }
  }

  double inverse_norm(const Vector& vector) const override {
    return centred_norm(vector, inverse_);
  }

  Vector diagonal() const override { return sums_.col(0); }

 protected:
  Matrix sums_;
  double damping_;
  Vector inverse_;  // of the centred columns' curvatures
};

}  // namespace fastlogit
