// What solvers see of the data: sums over rows.
//
// They work on standardised coefficients, theta. Each output has one for every column and then one
// for the intercept. A position in theta is a coordinate.
#pragma once

#include <vector>

#include "design/design_matrix.hpp"
#include "linalg/algebra.hpp"

namespace fastlogit {

// Column j is read as (x - centre[j]) * scale[j], which never exceeds max_abs[j] in size. The last
// entries describe the intercept's column of ones. A scale of zero leaves a column out.
struct Scaling {
  Vector centre, scale, max_abs;

  // Without entries past ten standard deviations no row dominates a column, so any rows stand for
  // all.
  bool has_no_outliers() const { return max_abs.maxCoeff() <= 10; }
};

struct CurvatureRequest {
  std::vector<Indices> blocks;     // each of rising coordinates; none asks for the diagonal
  double rows = kInfinity;         // about how many rows to sample for each block
  bool precise = true;             // float64 rather than float32 products
  std::vector<double> along = {};  // if given, it asks for the exact Hessian times this instead
  bool operator==(const CurvatureRequest&) const = default;
};

// The Hessian on each block. The diagonal is one matrix of two columns: each coordinate's entry,
// and its entry in the row of its own output's intercept. A product is one matrix of one column.
using Curvature = std::vector<Matrix>;

// Bounds on the rounding error of a loss, relative to it, with scores summed in float64 and
// float32.
inline constexpr double kExactNoise = 1e-11, kQuantizedNoise = 1e-4;

class RowLoss;

class Loss {
 public:
  Loss(Shape shape, Index outputs, Scaling scaling, ThreadPool& pool)
      : shape(shape), outputs(outputs), scaling(std::move(scaling)), pool(pool) {}
  virtual ~Loss() = default;

  const Shape shape;
  const Index outputs;
  const Scaling scaling;
  ThreadPool& pool;
  double passes = 0;  // over X so far
  double share = 1;   // of the rows, that an evaluation reads
  double noise = kExactNoise;

  Index width() const { return shape.columns + 1; }
  Index size() const { return outputs * width(); }

  virtual double evaluate(const Vector& theta, Vector& gradient) = 0;
  // At the last point evaluated.
  virtual Curvature curvature(const CurvatureRequest& request) = 0;
  Vector hessian_product(const Vector& vector) {
    return curvature({.blocks = {}, .along = {vector.begin(), vector.end()}})[0];
  }
  // Announces the request that will follow the next evaluation, so that one pass can serve both.
  virtual void expect(const CurvatureRequest&) {}
  // Null unless the rows, and so the columns, are at hand.
  virtual RowLoss* in_memory() { return nullptr; }
};

}  // namespace fastlogit
