// Models that read the data's own columns, at the loss's last point (Yuan, Ho and Lin 2012).
#pragma once

#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {

// The store must hold the working set's columns.
std::unique_ptr<Quadratic> binomial_columns(const RowLoss& loss, ColumnStore& store,
                                            Selection working);
std::unique_ptr<Quadratic> multinomial_columns(const RowLoss& loss, const ColumnStore& store,
                                               Selection working);

// of_row(output, row) for every output and row that the loss reads, and zero for the other rows.
template <class OfRow>
Matrix tabulate(const RowLoss& loss, OfRow of_row) {
  Matrix table = Matrix::Zero(loss.shape.rows, loss.outputs);
  for (Index k = 0; k < loss.outputs; ++k) {
    for (const Range block : loss.blocks()) {
      for (Index row = block.begin; row < block.end; ++row) table(row, k) = of_row(k, row);
    }
  }
  return table;
}

inline Matrix curvatures(const RowLoss& loss) {
  return tabulate(loss,
                  [&](Index k, Index row) { return loss.weight(row) * loss.variance(k, row); });
}

class ColumnModel : public Quadratic {
 protected:
  using Column = ColumnStore::Column;

  ColumnModel(const RowLoss& loss, const ColumnStore& store, Selection working) {
    for (const Index coordinate : working) {
      columns_.push_back(store[coordinate % loss.width()]);
      scales_.push_back(loss.scaling.scale[coordinate % loss.width()]);
    }
  }

  template <class OfCoordinate>
  void set_diagonal(ThreadPool& pool, OfCoordinate of_coordinate) {
    diagonal.resize(std::ssize(columns_));
    const Index parts = count_parts(double(diagonal.size()), 64);
    pool.run(parts, [&](Index number) {
      pool.checkpoint();
      const Range mine = piece(diagonal.size(), parts, number);
      for (Index a = mine.begin; a < mine.end; ++a) diagonal[a] = of_coordinate(a);
    });
  }

  double cost(Index at) const override {
    return 60 + double(columns_[at].count) * (columns_[at].rows ? 2 : 0.4);
  }

  std::vector<double> scales_;
  std::vector<Column> columns_;
};

}  // namespace fastlogit
