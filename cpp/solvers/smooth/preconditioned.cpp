#include "solvers/smooth/preconditioned.hpp"

#include "linalg/conjugate_gradients.hpp"

namespace fastlogit {

void Preconditioned::propose(const Point& point, double enough, Proposal& out) {
  enough_ = enough;
  const bool renewed = preconditioner_.update(point);
  if (preconditioner_.needs_products()) {
    propose_truncated_newton(point, out);
  } else {
    find_direction(point, renewed, out.direction);
    preconditioner_.assess(point, out);
  }
  out.certified = out.gap <= kForesight * enough && preconditioner_.certifies(point, enough);
}

// Newton's step by conjugate gradients on the exact Hessian (Nocedal and Wright 2006, section 7.1).
void Preconditioned::propose_truncated_newton(const Point& point, Proposal& out) {
  constexpr Index kMostProducts = 2000;
  const Vector added = objective_.penalty.l2 + kLeastCurvature * preconditioner_.diagonal();
  ConjugateGradients solver(
      [&](const Vector& vector) -> Vector {
        return objective_.loss.hessian_product(vector) + added.cwiseProduct(vector);
      },
      [&](Vector vector) {
        preconditioner_.apply(vector);
        return vector;
      },
      -point.gradient, 1e-13);
  const double first = solver.remaining();
  const auto gap = [&] {
    return solver.gain + preconditioner_.gap_estimate(solver.residual, solver.remaining());
  };
  while (solver.iterate() && solver.products < kMostProducts && solver.gain < point.value) {
    if (solver.gain <= enough_) {
      // This step may end the fit, so no flat direction may still be hiding.
      if (solver.remaining() <= 1e-2 * first && gap() <= enough_) break;
    } else if (double(solver.products) * solver.last_gain <= 0.1 * solver.gain &&
               solver.remaining() <= 0.1 * first) {
      break;  // Nash and Sofer (1990)
    }
  }
  out.direction = std::move(solver.step);
  out.slope = dot(point.gradient, out.direction, pool_);
  out.decrease = solver.gain;
  out.gap = gap();
  out.length = std::min(1.0, point.value / out.decrease);
  out.adjustable = false;
  out.exact = true;
  out.trust = Trust::if_tested;
  out.products = solver.products;
  preconditioner_.count_products(solver.products);
}

}  // namespace fastlogit
