#include "dataset.hpp"
#include "design/compact.hpp"
#include "design/distinct_rows.hpp"
#include "objective/predict.hpp"

namespace fastlogit::testing {

TEST_SUITE("design") {
  TEST_CASE("moments") {
    for_all_views([](const Dataset& data, const View& view) {
      ThreadPool pool(3);
      const Moments moments = view.x->moments(data.weights.data(), pool);
      const Vector shares = data.weights / data.weights.sum(), mean = data.by_row * shares;
      const Vector variance = (data.by_row.colwise() - mean).cwiseAbs2() * shares;
      CHECK((Vector::Map(moments.mean.data(), data.p) - mean).norm() <= 1e-11);
      CHECK((Vector::Map(moments.variance.data(), data.p) - variance).norm() <= 1e-11);
    });
  }

  TEST_CASE("scores") {
    for_all_views([](const Dataset& data, const View& view) {
      ThreadPool pool(3);
      Matrix scores(data.outputs, data.n);
      const Matrix coefficients = data.theta().reshaped(data.p + 1, data.outputs).topRows(data.p);
      const Vector zeros = Vector::Zero(data.outputs);
      predict(*view.x, {*data.family, coefficients.data(), zeros.data()}, nullptr,
              Prediction::scores, scores.data(), pool);
      CHECK((scores - coefficients.transpose() * data.by_row).norm() <= 1e-10);
    });
  }

  TEST_CASE("copies of rows and columns in any order") {
    for_all_views([](const Dataset& data, const View& view) {
      const Indices rows{7, 0, 10, 3};
      const Indices columns = data.p < 4 ? Indices{0} : Indices{data.p - 1, 0, data.p / 2, 1};
      const Matrix expected = data.by_row(columns, rows);
      Matrix found = 0 * expected;
      view.x->gather(rows, columns, {found.data(), found.cols(), found.rows(), found.rows()});
      CHECK(found == expected);

      for (const bool by_row : {true, false}) {
        const Compressed entries = view.x->compress(rows, columns, by_row);
        found.setZero();
        for (Index line = 0; line + 1 < std::ssize(entries.starts); ++line) {
          for (Index at = entries.starts[line]; at < entries.starts[line + 1]; ++at) {
            const Index other = entries.indices[at];
            (by_row ? found(other, line) : found(line, other)) += entries.values[at];
          }
        }
        CHECK(found == expected);
      }

      if (!view.by_row) return;
      Indices places(data.p);
      Vector values(data.p), row = Vector::Zero(data.p);
      const Index count = view.x->read_row(5, 6, places.data(), values.data());
      for (Index at = 0; at < count; ++at) row[places[at]] += values[at];
      CHECK(row == data.by_row.col(5));
    });
  }

  TEST_CASE("a compact copy has the same entries") {
    for (const Size size : kSizes) {
      const Dataset data(size);
      const auto dense = view_dense(data.by_column.data(), data.n, data.p, data.n, false);
      const Indices rows = all_indices(data.n), columns = all_indices(data.p);
      for (const auto& x : {dense, view_dense(data.by_row.data(), data.n, data.p, data.p, true),
                            own_sparse_rows(dense->compress(rows, columns, true), data.p)}) {
        for (const Index most_blocks : {1, 64}) {
          ThreadPool pool(3);
          const Index entries = (data.by_row.array() != 0).count();
          CHECK(!compact(*x, entries - 1, most_blocks, pool));
          const auto copy = compact(*x, entries, most_blocks, pool);
          Matrix found(data.p, data.n);
          copy->gather(rows, columns, {found.data(), data.n, data.p, data.p});
          CHECK(found == data.by_row);
          if (size.levels) CHECK(copy->shape.factors == (most_blocks == 1 ? 0 : 2));
        }
      }
    }
  }

  TEST_CASE("equal rows with equal targets merge into their total weight") {
    const Index n = 40001;
    Matrix x(2, n);
    Vector targets(n), weights(n), expected = Vector::Zero(900);
    const auto cell = [&](Index i) { return Index(x(0, i) + 30 * x(1, i) + 450 * targets[i]); };
    for (Index i = 0; i < n; ++i) {
      x.col(i) << std::floor(30 * random_unit(3 * i)), std::floor(15 * random_unit(3 * i + 1));
      targets[i] = random_unit(3 * i + 2) < 0.3;
      expected[cell(i)] += weights[i] = x(0, i) == 4 ? 0 : double(i % 3);
    }
    ThreadPool pool(3);
    const auto view = view_dense(x.data(), n, 2, 2, true);
    const DistinctRows merged = distinct_rows(*view, targets.data(), weights.data(), n, pool);
    Vector found = Vector::Zero(900);
    for (std::size_t k = 0; k < merged.rows.size(); ++k)
      found[cell(merged.rows[k])] = merged.weights[k];
    CHECK(found == expected);
    CHECK(std::ssize(merged.rows) == (expected.array() > 0).count());
    CHECK(distinct_rows(*view, targets.data(), weights.data(), 500, pool).rows.empty());
  }

  TEST_CASE("one common row does not hide how many others there are") {
    const Index n = 100000;
    const Vector targets = Vector::Zero(n);
    const auto estimate = [&](auto value) {
      const Vector x = Vector::NullaryExpr(n, value);
      return estimated_distinct_rows(*view_dense(x.data(), n, 1, 1, true), targets.data());
    };
    CHECK(estimate([](Index i) { return double(i % 3 ? i : 0); }) > n / 2);
    CHECK(std::abs(estimate([](Index i) { return std::floor(2000 * random_unit(i + n)); }) - 2000) <
          400);
  }

  TEST_CASE("corrupt structure is refused") {
    Dataset data(kSizes[1]);
    CHECK(check_structure(data.csc_arrays()) == IndexOrder::sorted);
    data.wide_indices[1] = data.wide_indices[0];
    CHECK(check_structure(data.csc_arrays()) == IndexOrder::duplicated);
    data.wide_indices[1] = data.n;
    CHECK_THROWS_AS(check_structure(data.csc_arrays()), std::invalid_argument);
    const std::vector<std::int8_t> codes{0, 2, -1};
    CHECK(tally_codes<std::int8_t>({codes, 3}, nullptr) == std::vector<double>{1, 1, 0, 1});
    CHECK_THROWS_AS(tally_codes<std::int8_t>({codes, 2}, nullptr), std::invalid_argument);
    CHECK_THROWS_AS(view_categorical<std::int8_t>(codes, {-1, 0, 1, 2}, 2), std::invalid_argument);
    const auto shorter = view_dense(data.by_row.data(), data.n - 1, data.p, data.p, true);
    CHECK_THROWS_AS(join_columns({data.views[0].x, shorter}), std::invalid_argument);
  }
}

}  // namespace fastlogit::testing
