#include "dataset.hpp"
#include "objective/null_space.hpp"
#include "solvers/preconditioners/preconditioner.hpp"

namespace fastlogit::testing {

TEST_SUITE("preconditioners") {
  TEST_CASE("each kind inverts its own part of the Hessian") {
    const Dataset data(kSizes[1]);
    Bench bench(data, data.views[0]);
    const ParameterLayout layout = bench.problem.layout;
    const Penalty penalty{Vector::Constant(data.size(), 2), {}, {}, {}};
    Point point{data.theta()};
    Objective{bench.loss, penalty}.evaluate(point);
    point.gradient.setZero();  // so that no floor applies
    const Matrix loss = point.hessian->compute({{all_indices(data.size())}})[0];
    const Matrix whole = loss + Matrix(penalty.l2.asDiagonal());

    const auto kept_entry = [&](PreconditionerKind kind, Index a, Index b) -> double {
      if (kind == PreconditionerKind::full) return whole(a, b);
      if (layout.output_of(a) != layout.output_of(b)) return 0;
      if (kind == PreconditionerKind::output_blocks || a == b) return whole(a, b);
      const auto is_common = [&](Index at) { return layout.column_of(at) < data.p / 2; };
      if (kind == PreconditionerKind::common_columns && is_common(a) && is_common(b))
        return whole(a, b);
      // The diagonal couples columns only through their intercept.
      const Index intercept = layout.intercept(layout.output_of(a));
      return whole(a, intercept) * whole(b, intercept) / whole(intercept, intercept);
    };
    for (const auto kind : {PreconditionerKind::diagonal, PreconditionerKind::common_columns,
                            PreconditionerKind::output_blocks, PreconditionerKind::full}) {
      CAPTURE(int(kind));
      const auto [blocks, with_diagonal] =
          hessian_parts(kind, bench.problem, Workload::of(bench.loss));
      const auto preconditioner =
          make_preconditioner(kind, {.blocks = blocks, .with_diagonal = with_diagonal},
                              bench.problem, penalty, point, {});
      Vector step = data.theta();
      NullSpace(bench.problem).remove_from(step);
      const Matrix kept = Matrix::NullaryExpr(
          data.size(), data.size(), [&](Index a, Index b) { return kept_entry(kind, a, b); });
      const Vector product = kept * step;
      Vector found = product;
      preconditioner->solve(found);
      CHECK((found - step).norm() < 1e-12);
      CHECK(std::abs(preconditioner->inverse_norm(product) / step.dot(product) - 1) < 1e-12);
      CHECK((preconditioner->diagonal() - loss.diagonal()).norm() < 1e-12);
      CHECK(!preconditioner->floored());
    }
  }
}

}  // namespace fastlogit::testing
