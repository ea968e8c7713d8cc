// The core without Python, for sanitizers and cross-compilers. Expected values come from plain
// loops in long double.
#include <cstdio>
#include <string>

#include "objective/predict.hpp"
#include "objective/stream_loss.hpp"
#include "runtime/random.hpp"
#include "simd/elementary.hpp"
#include "solvers/online/online.hpp"
#include "solvers/solver.hpp"

using namespace fastlogit;

namespace {

int checks = 0, failures = 0;

void expect_below(double value, double limit, const std::string& what) {
  ++checks;
  if (value <= limit) return;
  ++failures;
  std::printf("FAILED %s: %g > %g\n", what.c_str(), value, limit);
}

void test_elementary_functions() {
  const auto ulps = [](double found, long double exact) {
    const double size = std::abs(double(exact));
    return double(std::abs(found - exact)) / (std::nextafter(size, kInfinity) - size);
  };
  double exp_error = 0, log_error = 0;
  for (int i = 0; i < 50000; ++i) {
    const double x = i % 2 ? -708 * random_unit(i) : -std::exp(-20 * random_unit(i));
    const double y = i % 2 ? 4 * random_unit(i) : std::exp(60 * random_unit(i) - 50);
    const int lane = i % simd::kWidth;
    exp_error = std::max(exp_error, ulps(simd::exp_nonpositive(simd::broadcast(x))[lane], expl(x)));
    log_error =
        std::max(log_error, ulps(simd::log1p_nonnegative(simd::broadcast(y))[lane], log1pl(y)));
  }
  std::printf("exp %.2f ULP, log1p %.2f ULP\n", exp_error, log_error);
  expect_below(exp_error, 1.5, "exp");
  expect_below(log_error, 2, "log1p");
}

// One data set in every storage, each in memory of its exact size.
struct Case {
  Index n, p, outputs;
  Eigen::MatrixXf by_column;
  Matrix by_row;
  Vector targets, weights;
  Scaling scaling;
  Compressed columns;
  std::vector<std::int64_t> wide_indices;
  std::vector<std::shared_ptr<const DesignMatrix>> views;

  Case(Index n, Index p, Index outputs, double density)
      : n(n), p(p), outputs(outputs), by_column(n, p), targets(n), weights(n) {
    std::uint64_t draw = n * p;
    for (float& x : by_column.reshaped())
      x = random_unit(draw++) < density ? float(3 * random_unit(draw++) - 1) : 0;
    by_row = by_column.transpose().cast<double>();
    for (Index i = 0; i < n; ++i) {
      const double signal = 0.3 * by_row(0, i) + 0.3 * by_row(p / 2, i) + 1.7 * random_unit(draw++);
      targets[i] =
          double(Index(std::abs(signal) * double(outputs + 1) / 2) % std::max<Index>(outputs, 2));
      weights[i] = i > n / 2 && i < 3 * n / 4 ? 0 : 0.5 + random_unit(draw++);
    }
    scaling = {Vector::Zero(p + 1), Vector::LinSpaced(p + 1, 0.5, 1), Vector::Constant(p + 1, 20)};
    scaling.centre[0] = 0.25;

    views = {view_dense(by_row.data(), n, p, p, true),
             view_dense(by_column.data(), n, p, n, false)};
    columns = views[0]->compress(all_indices(n), all_indices(p), false);
    wide_indices.assign(columns.indices.begin(), columns.indices.end());
    const SparseArrays<double, std::int64_t> arrays{
        columns.values, wide_indices, columns.starts, n, p, false};
    expect_below(check_structure(arrays) != IndexOrder::sorted, 0, "structure");
    views.push_back(view_sparse(arrays));
    views.push_back(own_sparse_rows(views[1]->compress(all_indices(n), all_indices(p), true), p));
  }

  Rows data(std::size_t view) const { return {views[view], targets.data(), weights.data()}; }

  double exact(const Vector& theta, Vector& gradient) const {
    gradient.setZero(theta.size());
    long double loss = 0;
    for (Index i = 0; i < n; ++i) {
      Vector u(p + 1);
      u << by_row.col(i), 1;
      u = (u - scaling.centre).cwiseProduct(scaling.scale);
      const Vector scores = theta.reshaped(p + 1, outputs).transpose() * u;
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
    return double(loss);
  }
};

void test_sums(const Case& data, std::size_t view, const std::string& name) {
  ThreadPool pool(3);
  RowLoss loss(data.data(view), data.outputs, data.scaling, pool);
  const Vector theta = Vector::LinSpaced(loss.size(), 0, 99).array().sin() / std::sqrt(data.p);
  Vector found, expected, ahead, behind;
  expect_below(std::abs(loss.evaluate(theta, found) / data.exact(theta, expected) - 1), 1e-12,
               name + " loss");
  expect_below((found - expected).norm(), 1e-11 * expected.norm(), name + " gradient");

  const Moments moments = loss.x().moments(data.weights.data(), pool);
  const Vector mean = data.by_row * data.weights / data.weights.sum();
  expect_below((Vector::Map(moments.mean.data(), data.p) - mean).norm(), 1e-11, name + " means");

  Matrix scores(data.outputs, data.n);
  const Matrix coefficients = theta.reshaped(data.p + 1, data.outputs).topRows(data.p);
  const Vector zeros = Vector::Zero(data.outputs);
  predict(loss.x(), {data.outputs, coefficients.data(), zeros.data()}, nullptr, Prediction::scores,
          scores.data(), pool);
  expect_below((scores - coefficients.transpose() * data.by_row).norm(), 1e-10, name + " scores");

  if (loss.size() > 1000) return;
  data.exact(theta * (1 + 1e-5), ahead);
  data.exact(theta * (1 - 1e-5), behind);
  for (const bool precise : {true, false}) {
    const Matrix hessian = loss.curvature({{all_indices(loss.size())}, kInfinity, precise})[0];
    expect_below((hessian * theta - (ahead - behind) / 2e-5).norm(),
                 (precise ? 1e-8 : 1e-5) * hessian.norm(), name + " Hessian");
    if (precise)
      expect_below((loss.hessian_product(theta) - hessian * theta).norm(), 1e-11 * hessian.norm(),
                   name + " product");
    if (precise)
      expect_below((loss.curvature({})[0].col(0) - hessian.diagonal()).norm(),
                   1e-11 * hessian.norm(), name + " diagonal");
  }
}

void test_shortcuts(const Case& data, std::size_t view, const std::string& name) {
  ThreadPool pool(3);
  RowLoss loss(data.data(view), data.outputs, data.scaling, pool);
  const Vector theta = Vector::LinSpaced(loss.size(), 0, 99).array().sin() / std::sqrt(data.p);
  const Vector direction = theta.reverse();
  Vector found, expected;
  loss.evaluate(theta, found);
  data.exact(theta + 0.7 * direction, expected);
  expect_below(std::abs(loss.ray(direction, 1).slope(0.7) - expected.dot(direction)),
               1e-11 * expected.norm() * direction.norm(), name + " ray");

  if (view > 1) return;
  loss.read_quantized(true);
  expect_below(!loss.reads_quantized(), 0, name + " quantizes");
  // Entries are off by at most 20 / 65534, as max_abs is 20.
  expect_below(std::abs(loss.evaluate(theta, found) / data.exact(theta, expected) - 1), 3e-4,
               name + " quantized loss");
  expect_below((found - expected).norm(), 1e-3 * expected.norm(), name + " quantized gradient");
}

void test_solver(const Case& data, std::size_t view, Algorithm algorithm, bool streamed,
                 const std::string& name) {
  const Index size = data.outputs * (data.p + 1);
  Penalty penalty{Vector::Ones(size), {}, {}, {}};
  if (algorithm == Algorithm::cd)
    penalty = {Vector::Constant(size, 0.01), Vector::Ones(size), Vector::Constant(size, -0.4),
               Vector::Constant(size, kInfinity)};
  const auto solve = [&](int threads) {
    ThreadPool pool(threads);
    RowLoss rows(data.data(view), data.outputs, data.scaling, pool);
    const Pass pass = [&](const Vector& theta, const std::optional<CurvatureRequest>& request) {
      Sums sums;
      sums.loss = rows.evaluate(theta, sums.gradient);
      if (request) sums.curvature = rows.curvature(*request);
      return sums;
    };
    StreamLoss stream(pass, rows.shape, data.outputs, data.scaling, pool);
    Report last;
    fastlogit::solve(streamed ? static_cast<Loss&>(stream) : rows, {algorithm, 1e-14, 5000, 0, 4},
                     Vector::Zero(size),
                     {penalty, std::array{2.0, 1.4, 1.0}, [&](Report report) { last = report; }});
    return last;
  };
  const Report report = solve(3);
  expect_below(report.stop != Stop::converged, 0, name + " stop");
  expect_below(report.theta != solve(1).theta, 0, name + " threads");
  Vector gradient;
  data.exact(report.theta, gradient);
  gradient += penalty.l2.cwiseProduct(report.theta);
  double worst = 0;
  for (Index at = 0; at < size; ++at) {
    worst =
        std::max(worst, penalty.smooth() ? std::abs(gradient[at])
                                         : penalty.violation(at, report.theta[at], gradient[at]));
  }
  expect_below(worst / double(data.n), 1e-6, name + " KKT");
}

void test_online(const Case& data, std::size_t view, const std::string& name) {
  ThreadPool pool(2);
  std::vector<OnlineCell> cells((data.p + 1) * data.outputs);
  const Vector size = Vector::Constant(data.p, 2);
  OnlineModel model{
      data.p, data.outputs, cells.data(), 0,   data.scaling.centre.data(), size.data(), 0.2,
      0,      1e-4,         0.1,          true};
  for (int epoch = 0; epoch < 3; ++epoch) online_epoch(model, data.data(view), epoch, pool);
  const Vector theta =
      (online_values(model).averaged.array().colwise() / data.scaling.scale.array()).reshaped();
  Vector gradient;
  expect_below(data.exact(theta, gradient), 0.999 * data.exact(0 * theta, gradient),
               name + " online");
}

void test_cancellation() {
  ThreadPool pool(3, [] { throw std::runtime_error("cancelled"); });
  bool cancelled = false;
  try {
    pool.run(3, [&](Index) {
      for (;;) pool.checkpoint();
    });
  } catch (const std::runtime_error&) {
    cancelled = true;
  }
  expect_below(!cancelled, 0, "cancellation");
  expect_below(pool.sum(1 << 20, [](Range range) { return double(range.size()); }) != 1 << 20, 0,
               "reuse");
}

}  // namespace

int main() {
  test_elementary_functions();
  test_cancellation();
  const std::tuple<Index, Index, Index, double> shapes[] = {
      {11, 1, 1, 1},        {67, 7, 3, 0.7},  {263, 37, 7, 0.5},    {20011, 19, 1, 0.3},
      {1203, 803, 1, 0.05}, {41, 3203, 1, 1}, {301, 7001, 3, 0.004}};
  for (const auto& [n, p, outputs, density] : shapes) {
    const Case data(n, p, outputs, density);
    for (std::size_t view = 0; view < data.views.size(); ++view) {
      if (p > 5000 && view < 2) continue;
      const std::string name =
          std::to_string(n) + "x" + std::to_string(p) + " view " + std::to_string(view);
      test_sums(data, view, name);
      test_shortcuts(data, view, name);
      test_solver(data, view, Algorithm::lbfgs, view == 2, name + " lbfgs");
      test_solver(data, view, Algorithm::cd, view == 2, name + " cd");
      if (p < 40 || (p < 1000 && view == 0))
        test_solver(data, view, Algorithm::newton, false, name + " newton");
      if (p < 10) test_solver(data, view, Algorithm::gd, false, name + " gd");
      if (view != 2) test_online(data, view, name);
    }
  }
  std::printf("%s: %d checks, %d failed\n", simd::kName, checks, failures);
  return failures > 0;
}
