#include <stdexcept>

#include "policy/cost_model.hpp"
#include "solvers/smooth/preconditioned.hpp"

namespace fastlogit {

std::unique_ptr<Method> make_newton(const Loss& loss, const Strategy& forced) {
  const Index size = loss.problem.layout.size();
  if (size > kLargestHessian) {
    throw std::length_error("Newton's method is limited to " + std::to_string(kLargestHessian) +
                            " coefficients, and this model has " + std::to_string(size) +
                            ". Use solver=\"auto\".");
  }
  return std::make_unique<Preconditioned>(loss, HessianRows::all_at_every_step, forced);
}

}  // namespace fastlogit
