#include "linalg/sparse_lines.hpp"
#include "solvers/proximal/column_quadratic.hpp"

namespace fastlogit {
namespace {

// Calls use(row, value) on a column's entries.
template <class Use>
void for_entries(const ColumnStore::Column& column, Use use) {
  if (column.rows) {
    for (Index at = 0; at < column.count; ++at) use(column.rows[at], column.values[at]);
  } else {
    for (Index at = 0; at < column.count; ++at) use(at, column.values[at]);
  }
}

auto full(const ColumnStore::Column& column) { return Vector::Map(column.values, column.count); }

// With couplings c, a move u of a row's scores changes its residual k by weight c_k (u_k - c'u).
class CoupledColumns final : public ColumnQuadratic {
 public:
  CoupledColumns(const RowHessian& hessian, const ColumnStore& store, Selection working)
      : ColumnQuadratic(hessian.loss().problem, store, working), couplings_(hessian.couplings()) {
    const RowLoss& loss = hessian.loss();
    const auto weight = [&](Index row) { return loss.weight(row); };
    weighted_ = Vector(Vector::NullaryExpr(couplings_.rows(), weight)).asDiagonal() * couplings_;
    for (const Index at : working) outputs_.push_back(loss.problem.layout.output_of(at));
    set_diagonal(loss.problem.pool, [&, by_output = hessian.weighted_curvatures()](Index a) {
      const Column& column = columns_[a];
      const auto own = by_output.col(outputs_[a]);
      return scales_[a] * scales_[a] *
             (column.rows
                  ? SparseLine<double, std::int32_t, true>{column.values, column.rows, column.count}
                        .dot(own.data())
                  : full(column).cwiseAbs2().dot(own.head(column.count)));
    });
  }

  void clear() override {
    moves_.setZero(weighted_.rows(), weighted_.cols());
    mean_moves_.setZero(weighted_.rows());
  }

  void move(Index at, double amount) override {
    amount *= scales_[at];
    double* __restrict const own = moves_.col(outputs_[at]).data();
    double* __restrict const mean = mean_moves_.data();
    const double* const couplings = couplings_.col(outputs_[at]).data();
    for_entries(columns_[at], [=](Index row, double x) {
      own[row] += amount * x;
      mean[row] += amount * x * couplings[row];
    });
  }

  double slope(Index at) const override {
    const Column& column = columns_[at];
    const auto residuals =
        weighted_.col(outputs_[at]).cwiseProduct(moves_.col(outputs_[at]) - mean_moves_);
    if (!column.rows) return scales_[at] * full(column).dot(residuals.head(column.count));
    double sum = 0;
    for_entries(column, [&](Index row, double x) { sum += x * residuals[row]; });
    return scales_[at] * sum;
  }

 private:
  Indices outputs_;
  Matrix couplings_, weighted_, moves_;
  Vector mean_moves_;
};

}  // namespace

std::unique_ptr<Quadratic> coupled_columns(const RowHessian& hessian, const ColumnStore& store,
                                           Selection working) {
  return std::make_unique<CoupledColumns>(hessian, store, working);
}

}  // namespace fastlogit
