#include "linalg/sparse_lines.hpp"
#include "solvers/proximal/column_quadratic.hpp"

namespace fastlogit {
namespace {

// Four sums hide the latency of a multiply-add.
template <class T>
double long_dot(const float* a, const T* b, Index count) {
  using namespace simd;
  Doubles sums[4] = {};
  Index at = 0;
  for (; at + 4 * kWidth <= count; at += 4 * kWidth) {
    FASTLOGIT_UNROLL
    for (int v = 0; v < 4; ++v) sums[v] += load(a + at + v * kWidth) * load(b + at + v * kWidth);
  }
  for_vectors(count - at, [&](Index rest, auto lanes) {
    sums[0] += load(a + at + rest, lanes) * load(b + at + rest, lanes);
  });
  return sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// H = unit B'B, where B holds the columns times the roots of their rows' curvatures. It is kept in
// float32, which halves what a sweep reads. Sums are in double, so H stays positive.
class ScalarColumns final : public ColumnQuadratic {
 public:
  ScalarColumns(const RowHessian& hessian, ColumnStore& store, Selection working)
      : ColumnQuadratic(hessian.loss().problem, store, working),
        rows_(hessian.loss().problem.shape.rows),
        starts_(1, 0) {
    Vector roots = hessian.weighted_curvatures().col(0);
    unit_ = roots.maxCoeff() + kTiny;
    roots = (roots / unit_).cwiseSqrt();
    for (const Column& column : columns_) starts_.push_back(starts_.back() + column.count);
    entries_ = store.scratch(starts_.back());
    set_diagonal(hessian.loss().problem.pool, [&](Index a) {
      const Column& column = columns_[a];
      float* const own = entries_ + starts_[a];
      const double scale = scales_[a];
      if (column.rows) {
        for (Index at = 0; at < column.count; ++at)
          own[at] = float(scale * column.values[at] * roots[column.rows[at]]);
      } else {
        simd::for_vectors(column.count, [=, root = roots.data()](Index at, auto count) {
          simd::store_as(
              own + at,
              scale * simd::load(column.values + at, count) * simd::load(root + at, count), count);
        });
      }
      return unit_ * long_dot(own, own, column.count);
    });
  }

  void clear() override { moves_.setZero(rows_); }

  void move(Index at, double amount) override { add_column(at, amount, moves_.data()); }

  void add_column(Index at, double amount, double* moves) const {
    if (columns_[at].rows) return line(at).scatter(amount, moves);
    simd::for_vectors(rows_, [=, own = entries_ + starts_[at]](Index row, auto count) {
      simd::store(moves + row,
                  simd::load(moves + row, count) + amount * simd::load(own + row, count), count);
    });
  }

  double slope(Index at) const override { return dot(at, moves_.data()); }

 private:
  SparseLine<float, std::int32_t> line(Index at) const {
    return {entries_ + starts_[at], columns_[at].rows, columns_[at].count};
  }

  double dot(Index at, const double* moves) const {
    return unit_ * (columns_[at].rows ? line(at).dot(moves)
                                      : long_dot(entries_ + starts_[at], moves, rows_));
  }

  Product product_on(const Indices& members, ThreadPool& pool) override {
    double work = 0;
    for (const Index a : members) work += cost(a);
    return product_by_parts<double>(
        members, moves_.data(), rows_, count_parts(work, 6e4 + 8 * double(rows_), 8), pool,
        [this](Selection own, const double* amounts, double* moves) {
          for (const Index a : own) add_column(a, *amounts++, moves);
        },
        [this](Index a, const double* moves) { return dot(a, moves); });
  }

  // Threads share its products, and not the sweeps.
  double face_cost(Index) const override { return columns_.front().rows ? 3 : 2; }

  Index rows_;
  double unit_;
  Indices starts_;
  float* entries_;
  Vector moves_;  // B d
};

}  // namespace

std::unique_ptr<Quadratic> scalar_columns(const RowHessian& hessian, ColumnStore& store,
                                          Selection working) {
  return std::make_unique<ScalarColumns>(hessian, store, working);
}

}  // namespace fastlogit
