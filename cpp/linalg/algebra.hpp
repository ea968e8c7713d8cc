// The solvers' vectors and matrices.
#pragma once

#include <Eigen/Core>

#include "linalg/score_block.hpp"
#include "runtime/thread_pool.hpp"

namespace fastlogit {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

template <class V>
auto part(V& vector, Range range) {
  return vector.segment(range.begin, range.size());
}

// Views between Eigen's types and blocks of scores.
inline Eigen::Map<Eigen::ArrayXd> output_array(ScoreBlock block, Index output) {
  return {block[output], block.rows};
}
inline ScoreBlock score_block(Matrix& table, Range rows) {
  return {table.data() + rows.begin, rows.size(), table.cols(), table.rows()};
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
