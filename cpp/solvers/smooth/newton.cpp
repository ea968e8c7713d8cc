#include <stdexcept>

#include "policy/cost_model.hpp"
#include "solvers/smooth/preconditioned.hpp"

namespace fastlogit {

std::unique_ptr<Method> make_newton(const Objective& objective) {
  if (objective.loss.size() > kLargestHessian) {
    throw std::length_error("Newton's method is limited to " + std::to_string(kLargestHessian) +
                            " coefficients, and this model has " +
                            std::to_string(objective.loss.size()) + ". Use solver=\"auto\".");
  }
  return std::make_unique<Preconditioned>(objective, HessianSchedule::Rows::all_at_every_step);
}

}  // namespace fastlogit
