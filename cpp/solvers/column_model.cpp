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
      scales_.push_back(loss.scaling.scale[coordinate % loss.width()]);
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
        diagonal[a] *= scales_[a] * scales_[a];
      }
    });
  }

  double cost(Index at) const override {
    return 30 + double(columns_[at].count) * (columns_[at].rows ? 1 : 0.2);
  }

  Table curvatures_;
  std::vector<double> scales_;
  Indices outputs_;
  std::vector<Column> columns_;
};

class BinomialColumns final : public ColumnModel {
 public:
  BinomialColumns(const RowLoss& loss, const ColumnStore& store, Selection working)
      : ColumnModel(loss, store, working) {}

  void clear() override { residuals_.setZero(curvatures_.rows()); }

  void move(Index at, double amount) override {
    amount *= scales_[at];
    double* __restrict const residuals = residuals_.data();
    const double* const curvatures = curvatures_.data();
    for_entries(columns_[at],
                [=](Index row, double x) { residuals[row] += amount * x * curvatures[row]; });
  }

  double slope(Index at) const override {
    const Column& column = columns_[at];
    if (!column.rows) return scales_[at] * full(column).dot(residuals_.head(column.count));
    return scales_[at] *
           SparseLine<double, std::int32_t>{column.values, column.rows, column.count}.dot(
               residuals_.data());
  }

 private:
  // Full columns are packed in float32 bands of rows, which threads share and read once a product.
  Product product_on(const Indices& members, Team& team) override {
    constexpr Index kBand = 64, kMostPacked = 1 << 24;
    const Index n = curvatures_.rows(), size = std::ssize(members), bands = ceil_div(n, kBand);
    const bool all_full = std::ranges::none_of(members, [&](Index a) { return columns_[a].rows; });
    if (!all_full || n * size > kMostPacked) return Quadratic::product_on(members, team);

    const double unit = curvatures_.maxCoeff() + 1e-290;
    const Vector roots = (curvatures_.col(0) / unit).cwiseSqrt();
    float* const packed = packed_.reserve(bands * size * kBand);
    const auto band = [=](Index b) {
      return Lines<const float>{packed + b * size * kBand, size, std::min(kBand, n - b * kBand),
                                kBand};
    };
    const Index parts = count_parts(double(n * size), 1e5, bands);
    team.run(parts, [&](Index number) {
      const Range mine = piece(bands, parts, number);
      for (Index a = 0; a < size; ++a) {
        for (Index b = mine.begin; b < mine.end; ++b) {
          const Range rows{b * kBand, b * kBand + band(b).length};
          const auto column = full(columns_[members[a]]);
          Eigen::VectorXf::Map(packed + (b * size + a) * kBand, rows.size()) =
              (scales_[members[a]] * part(column, rows).cwiseProduct(part(roots, rows)))
                  .cast<float>();
        }
      }
    });
    return [=, &team](const Vector& vector) -> Vector {
      Table sums = Table::Zero(size, parts);
      team.run(parts, [&](Index number) {
        const Range mine = piece(bands, parts, number);
        for (Index b = mine.begin; b < mine.end; ++b) {
          double scores[kBand] = {};
          add_combinations({vector.data(), 1, size, 0}, band(b), {scores, 1, band(b).length, 0},
                           {false, 2048});
          add_dots({scores, 1, band(b).length, 0}, band(b), {&sums(0, number), 1, size, 0});
        }
      });
      return unit * sums.rowwise().sum();
    };
  }

  double face_cost(Index size) const override {
    return columns_.front().rows ? Quadratic::face_cost(size) : 2;
  }

  Buffer<float> packed_;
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
