// The solvers' vectors and matrices.
#pragma once

#include <Eigen/Core>

#include "runtime/thread_pool.hpp"

namespace fastlogit {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

template <class V>
auto part(V& vector, Range range) {
  return vector.segment(range.begin, range.size());
}

inline double dot(const Vector& a, const Vector& b, ThreadPool& pool) {
  return pool.sum(a.size(), [&](Range range) { return part(a, range).dot(part(b, range)); });
}

// Stores an element-wise expression, on several threads if it is long.
template <class Expression>
void assign(Vector& out, const Expression& expression, ThreadPool& pool) {
  out.resize(expression.size());
  pool.slices(out.size(), [&](Range range) { part(out, range) = part(expression, range); });
}

}  // namespace fastlogit
