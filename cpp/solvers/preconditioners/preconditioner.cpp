#include "solvers/preconditioners/preconditioner.hpp"

#include "policy/preconditioning.hpp"
#include "solvers/curvature_floor.hpp"
#include "solvers/preconditioners/block_cholesky.hpp"
#include "solvers/preconditioners/common_columns.hpp"
#include "solvers/preconditioners/diagonal.hpp"
#include "solvers/preconditioners/full_cholesky.hpp"

namespace fastlogit {

double Preconditioner::floored_curvature(const Penalty& penalty, const Point& point, Index at,
                                         Index column, double own) {
  const double curvature = own + penalty.l2[at];
  const double floor = curvature_floor(std::abs(point.gradient[at]), point.theta[at],
                                       problem_.scaling.max_abs[column]);
  if (floor > curvature && !floored_) floored_ = true;
  const double most = std::max(curvature, floor);
  return most > kTiny ? most : 1;  // a column left out, or one with nothing to gain
}

Vector Preconditioner::floored_curvature(const Penalty& penalty, const Point& point, Index first,
                                         const Matrix& hessian) {
  Vector diagonal(hessian.rows());
  for (Index a = 0; a < diagonal.size(); ++a)
    diagonal[a] =
        floored_curvature(penalty, point, first + a, layout_.column_of(first + a), hessian(a, a));
  return diagonal;
}

void Preconditioner::set_means(const Penalty& penalty, Index output,
                               Eigen::Ref<const Vector> with_intercept) {
  const double total = with_intercept[layout_.columns] + penalty.l2[layout_.intercept(output)];
  part(means_, layout_.coordinates(output, {0, layout_.columns})) =
      with_intercept.head(layout_.columns) * (total > kTiny ? 1 / total : 0);
}

double Preconditioner::centred_norm(const Vector& gradient, const Vector& weights) const {
  double norm = 0;
  for (Index k = 0; k < layout_.outputs; ++k) {
    norm += problem_.pool.sum(layout_.width(), [&](Range columns) {
      const Range range = layout_.coordinates(k, columns);
      const auto centred =
          part(gradient, range) - gradient[layout_.intercept(k)] * part(means_, range);
      return centred.cwiseAbs2().dot(part(weights, range));
    });
  }
  return norm;
}

HessianParts hessian_parts(PreconditionerKind kind, const Problem& problem, const Workload& work) {
  const ParameterLayout layout = problem.layout;
  HessianParts parts;
  switch (kind) {
    case PreconditionerKind::diagonal:
      break;
    case PreconditionerKind::common_columns:
      return common_parts(problem, work);
    case PreconditionerKind::output_blocks:
      for (Index k = 0; k < layout.outputs; ++k)
        parts.blocks.push_back(indices_in(layout.coordinates(k)));
      break;
    case PreconditionerKind::full:
      parts.blocks.push_back(all_indices(layout.size()));
  }
  return parts;
}

std::unique_ptr<Preconditioner> make_preconditioner(PreconditionerKind kind,
                                                    const CurvatureRequest& request,
                                                    const Problem& problem, const Penalty& penalty,
                                                    const Point& point, const Strategy& forced) {
  Curvature curvature = point.hessian->compute(request);
  switch (kind) {
    case PreconditionerKind::common_columns:
      return std::make_unique<CommonColumns>(request.blocks, std::move(curvature), problem, penalty,
                                             point);
    case PreconditionerKind::diagonal:
      return std::make_unique<Diagonal>(std::move(curvature[0]), problem, penalty, point,
                                        diagonal_damping(problem.shape, forced));
    case PreconditionerKind::output_blocks:
      return std::make_unique<BlockCholesky>(std::move(curvature), problem, penalty, point);
    case PreconditionerKind::full:
      return std::make_unique<FullCholesky>(std::move(curvature[0]), problem, penalty, point);
  }
  return nullptr;
}

}  // namespace fastlogit
