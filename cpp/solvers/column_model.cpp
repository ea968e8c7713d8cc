#include "kernels/sparse_lines.hpp"
#include "solvers/quadratic.hpp"

namespace fastlogit {
namespace {

using Column = ColumnStore::Column;

// Calls use(row, value) on a column's entries.
template <class Use>
void for_entries(const Column& column, Use use) {
  if (column.rows) {
    for (Index at = 0; at < column.count; ++at) use(column.rows[at], column.values[at]);
  } else {
    for (Index at = 0; at < column.count; ++at) use(at, column.values[at]);
  }
}

auto full(const Column& column) { return Vector::Map(column.values, column.count); }

// of_row(output, row) for every output and row that the loss reads, and zero for the other rows.
template <class OfRow>
Table tabulate(const RowLoss& loss, OfRow of_row) {
  Table table = Table::Zero(loss.shape.rows, loss.outputs);
  for (Index k = 0; k < loss.outputs; ++k) {
    for (const Range block : loss.blocks()) {
      for (Index row = block.begin; row < block.end; ++row) table(row, k) = of_row(k, row);
    }
  }
  return table;
}

class ColumnModel : public Quadratic {
 protected:
  ColumnModel(const RowLoss& loss, const ColumnStore& store, Selection working)
      : curvatures_(tabulate(
            loss, [&](Index k, Index row) { return loss.weight(row) * loss.variance(k, row); })) {
    for (const Index coordinate : working) {
      outputs_.push_back(coordinate / loss.width());
      columns_.push_back(store[coordinate % loss.width()]);
    }
    diagonal.resize(std::ssize(working));
    const Index parts = count_parts(double(working.size()), 256);
    loss.team.run(parts, [&](Index number) {
      loss.team.checkpoint();
      const Range mine = piece(diagonal.size(), parts, number);
      for (Index a = mine.begin; a < mine.end; ++a) {
        const Column& column = columns_[a];
        const auto curvatures = curvatures_.col(outputs_[a]);
        diagonal[a] =
            column.rows
                ? SparseLine<double, std::int32_t, true>{column.values, column.rows, column.count}
                      .dot(curvatures.data())
                : full(column).cwiseAbs2().dot(curvatures.head(column.count));
      }
    });
  }

  Table curvatures_;
  Indices outputs_;
  std::vector<Column> columns_;
};

class BinomialColumns final : public ColumnModel {
 public:
  BinomialColumns(const RowLoss& loss, const ColumnStore& store, Selection working)
      : ColumnModel(loss, store, working) {}

  void clear() override { residuals_.setZero(curvatures_.rows()); }

  void move(Index at, double amount) override {
    double* __restrict const residuals = residuals_.data();
    const double* const curvatures = curvatures_.data();
    for_entries(columns_[at],
                [=](Index row, double x) { residuals[row] += amount * x * curvatures[row]; });
  }

  double slope(Index at) const override {
    const Column& column = columns_[at];
    if (!column.rows) return full(column).dot(residuals_.head(column.count));
    return SparseLine<double, std::int32_t>{column.values, column.rows, column.count}.dot(
        residuals_.data());
  }

 private:
  Vector residuals_;  // their change, to first order
};

// When its scores move by u, a row's residual for class k changes by weight p_k (u_k - p'u).
class MultinomialColumns final : public ColumnModel {
 public:
  MultinomialColumns(const RowLoss& loss, const ColumnStore& store, Selection working)
      : ColumnModel(loss, store, working),
        probabilities_(
            tabulate(loss, [&](Index k, Index row) { return loss.probability(k, row); })),
        weighted_(tabulate(loss, [&](Index k, Index row) {
          return loss.weight(row) * loss.probability(k, row);
        })) {}

  void clear() override {
    moves_.setZero(weighted_.rows(), weighted_.cols());
    mean_moves_.setZero(weighted_.rows());
  }

  void move(Index at, double amount) override {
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
    if (!column.rows) return full(column).dot(residuals.head(column.count));
    double sum = 0;
    for_entries(column, [&](Index row, double x) { sum += x * residuals[row]; });
    return sum;
  }

 private:
  Table probabilities_, weighted_, moves_;
  Vector mean_moves_;
};

}  // namespace

std::unique_ptr<Quadratic> column_model(const RowLoss& loss, ColumnStore& columns,
                                        Selection working) {
  columns.require(working);
  if (loss.outputs == 1) return std::make_unique<BinomialColumns>(loss, columns, working);
  return std::make_unique<MultinomialColumns>(loss, columns, working);
}

}  // namespace fastlogit
