#include "linalg/sparse_lines.hpp"
#include "solvers/proximal/column_model.hpp"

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

// When its scores move by u, a row's residual for class k changes by weight p_k (u_k - p'u).
class MultinomialColumns final : public ColumnModel {
 public:
  MultinomialColumns(const RowLoss& loss, const ColumnStore& store, Selection working)
      : ColumnModel(loss, store, working),
        probabilities_(
            tabulate(loss, [&](Index k, Index row) { return loss.probability(k, row); })),
        weighted_(tabulate(loss, [&](Index k, Index row) {
          return loss.weight(row) * loss.probability(k, row);
        })) {
    for (const Index coordinate : working) outputs_.push_back(coordinate / loss.width());
    set_diagonal(loss.pool, [&, by_class = curvatures(loss)](Index a) {
      const Column& column = columns_[a];
      const auto own = by_class.col(outputs_[a]);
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
    const double* const probabilities = probabilities_.col(outputs_[at]).data();
    for_entries(columns_[at], [=](Index row, double x) {
      own[row] += amount * x;
      mean[row] += amount * x * probabilities[row];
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
  Matrix probabilities_, weighted_, moves_;
  Vector mean_moves_;
};

}  // namespace

std::unique_ptr<Quadratic> multinomial_columns(const RowLoss& loss, const ColumnStore& store,
                                               Selection working) {
  return std::make_unique<MultinomialColumns>(loss, store, working);
}

}  // namespace fastlogit
