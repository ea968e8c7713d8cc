// Data for the tests of every layer. Expected values come from plain loops in long double.
#pragma once

#include <doctest/doctest.h>

#include <string>

#include "design/categorical.hpp"
#include "objective/row_loss.hpp"
#include "runtime/random.hpp"

namespace fastlogit::testing {

struct Size {
  Index rows, columns, outputs;
  double density;
  float common = 0;  // how much of the first column each other one holds
  Index levels = 0;  // the last columns are two factors of this many levels each
};

// None fills whole vectors or blocks. Three are wide, and the last two are tables with factors.
inline constexpr Size kSizes[] = {
    {11, 1, 1, 1},          {67, 7, 3, 0.7},  {263, 37, 7, 0.5},     {20011, 19, 1, 0.3},
    {1203, 803, 1, 0.05},   {41, 3203, 1, 1}, {301, 7001, 3, 0.004}, {5003, 151, 1, 0.8, 0, 70},
    {907, 21, 3, 0.8, 0, 6}};

struct View {
  std::string name;
  std::shared_ptr<const DesignMatrix> x;
  bool by_row;  // it can be read row by row
};

// One data set in every kind of matrix, each in memory of its exact size.
struct Dataset {
  Index n, p, outputs;
  std::shared_ptr<const Family> family;
  Eigen::MatrixXf by_column;
  Matrix by_row;
  Vector targets, weights;
  Matrix offsets;  // a column for each output
  Scaling scaling;
  std::vector<std::int16_t> codes;
  std::vector<std::int8_t> other_codes;
  Compressed columns;
  std::vector<std::int64_t> wide_indices;
  std::vector<View> views;

  explicit Dataset(Size size)
      : n(size.rows),
        p(size.columns),
        outputs(size.outputs),
        family(classifier_family(outputs)),
        by_column(n, p),
        targets(n),
        weights(n) {
    std::uint64_t draw = n * p;
    for (float& x : by_column.reshaped())
      x = random_unit(draw++) < size.density ? float(3 * random_unit(draw++) - 1) : 0;
    by_column.rightCols(p - 1).colwise() += size.common * by_column.col(0);
    const Index numbers = p - 2 * size.levels;
    by_column.rightCols(2 * size.levels).setZero();
    for (Index i = 0; i < n && size.levels; ++i) {
      // The second factor's codes run backwards, and some rows have none.
      codes.push_back(std::int16_t(std::pow(random_unit(draw++), 3) * double(size.levels)));
      other_codes.push_back(std::int8_t(Index(random_unit(draw++) * double(size.levels + 1)) - 1));
      by_column(i, numbers + codes[i]) = 1;
      if (other_codes[i] >= 0) by_column(i, p - 1 - other_codes[i]) = 1;
    }
    by_row = by_column.transpose().cast<double>();
    for (Index i = 0; i < n; ++i) {
      const double signal = 0.3 * by_row(0, i) + 0.3 * by_row(p / 2, i) + 1.7 * random_unit(draw++);
      targets[i] =
          double(Index(std::abs(signal) * double(outputs + 1) / 2) % family->traits.classes);
      weights[i] = i > n / 2 && i < 3 * n / 4 ? 0 : 0.5 + random_unit(draw++);
    }
    scaling = {Vector::Zero(p + 1), Vector::LinSpaced(p + 1, 0.5, 1), Vector::Constant(p + 1, 20)};
    scaling.centre[0] = 0.25;
    const auto centred = (by_row.colwise() - scaling.centre.head(p)).cwiseAbs();
    scaling.max_abs << centred.rowwise().maxCoeff().cwiseProduct(scaling.scale.head(p)), 1;
    if (size.density < 0.4) scaling.max_abs.setConstant(20);  // as if there were outliers
    scaling.commonest = all_indices(p / 2);
    offsets = 0.3 * Vector::LinSpaced(n * outputs, 0, 999).array().sin().reshaped(n, outputs);

    const auto rows = view_dense(by_row.data(), n, p, p, true);
    const auto csr = [&](Range own) {
      return own_sparse_rows(rows->compress(all_indices(n), indices_in(own), true), own.size());
    };
    columns = rows->compress(all_indices(n), all_indices(p), false);
    wide_indices.assign(columns.indices.begin(), columns.indices.end());
    if (p < 5000) {
      views.push_back({"row-major", rows, true});
      views.push_back({"column-major", view_dense(by_column.data(), n, p, n, false), true});
    }
    views.push_back({"CSC", view_sparse(csc_arrays()), false});
    views.push_back({"CSR", csr({0, p}), true});
    if (size.levels) {
      std::vector<std::int32_t> lookup(size.levels + 1);
      std::iota(lookup.begin(), lookup.end(), -1);
      const auto forwards = view_categorical<std::int16_t>(codes, lookup, size.levels);
      std::reverse(lookup.begin() + 1, lookup.end());
      const auto backwards = view_categorical<std::int8_t>(other_codes, lookup, size.levels);
      const auto dense = view_dense(by_column.data(), n, numbers - 1, n, false);
      const auto table = join_columns({dense, csr({numbers - 1, numbers}), forwards, backwards});
      views = {{"table", table, true}};
      return;
    }
    if (p < 3) return;
    const Index first = std::min<Index>(p / 3, 9), last = p - std::min<Index>(p / 3, 5);
    views.push_back({"blocks",
                     join_columns({view_dense(by_row.data(), n, first, p, true), csr({first, last}),
                                   view_dense(&by_column(0, last), n, p - last, n, false)}),
                     true});
    if (p > 40) return;
    const auto left = view_dense(by_row.data(), n, first, p, true);
    const auto right = view_dense(&by_column(0, first), n, p - first, n, false);
    views.push_back({"dense blocks", join_columns({left, right}), true});
    auto leading = csc_arrays();
    leading.columns = first;
    leading.starts = leading.starts.first(first + 1);
    views.push_back({"CSC and dense", join_columns({view_sparse(leading), right}), false});
  }
  Dataset(const Dataset&) = delete;

  SparseArrays<double, std::int64_t> csc_arrays() const {
    return {columns.values, wide_indices, columns.starts, n, p, false};
  }

  Index size() const { return outputs * (p + 1); }
  // An arbitrary point.
  Vector theta() const { return Vector::LinSpaced(size(), 0, 99).array().sin() / std::sqrt(p); }

  struct Exact {
    double loss;
    Vector gradient;
  };

  Exact exact(const Vector& theta) const {
    Vector gradient = Vector::Zero(theta.size());
    long double loss = 0;
    for (Index i = 0; i < n; ++i) {
      Vector u(p + 1);
      u << by_row.col(i), 1;
      u = (u - scaling.centre).cwiseProduct(scaling.scale);
      const Vector scores =
          theta.reshaped(p + 1, outputs).transpose() * u + offsets.row(i).transpose();
      long double total = outputs == 1;
      for (const double z : scores) total += expl(z);
      loss += weights[i] * logl(total);
      for (Index k = 0; k < outputs; ++k) {
        const double own = outputs == 1 ? targets[i] : targets[i] == double(k);
        loss -= weights[i] * own * scores[k];
        gradient.segment(k * (p + 1), p + 1) +=
            weights[i] * double(expl(scores[k]) / total - own) * u;
      }
    }
    return {double(loss), gradient};
  }
};

// A loss on one view, with all that it needs.
struct Bench {
  ThreadPool pool;
  Problem problem;
  RowLoss loss;

  Bench(const Dataset& data, const View& view, int threads = 3)
      : pool(threads),
        problem(view.x->shape, *data.family, data.scaling, pool),
        loss(problem, {view.x, {data.targets.data(), data.weights.data()}, data.offsets.data()}) {}
};

// Calls check(data, view) on every size and kind of matrix.
template <class Check>
void for_all_views(Check check) {
  for (const Size size : kSizes) {
    const Dataset data(size);
    for (const View& view : data.views) {
      INFO(data.n, " x ", data.p, " x ", data.outputs, ", ", view.name);
      check(data, view);
    }
  }
}

}  // namespace fastlogit::testing
