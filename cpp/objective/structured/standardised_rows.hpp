#pragma once

#include "objective/problem.hpp"

namespace fastlogit {

// Sums of the standardised rows of X, for the Hessians of structured likelihoods.
struct StandardisedRows {
  // Row i adds weights[i] times itself to the sum numbered first + codes[i].
  struct Term {
    const std::int32_t* codes;
    Index first;
    const double* weights;
  };

  StandardisedRows(const DesignMatrix& x, const Scaling& scaling, ThreadPool& pool)
      : x(x), scaling(scaling), pool(pool) {}

  const DesignMatrix& x;
  const Scaling& scaling;
  ThreadPool& pool;
  const Indices columns = all_indices(x.shape.columns);

  // Dense copies, each padded with zeros to whole vectors.
  Lines<double> read(Selection rows, Buffer<double>& buffer) const;
  struct Sums {
    Matrix gram;     // X' diag(weights) X
    Matrix grouped;  // a column for each sum
  };
  Sums sum(const double* weights, std::span<const Term> terms, Index count) const;

 private:
  Matrix wide_gram(const double* weights) const;
};

// left right', which must be symmetric. Threads share it, and Ctrl-C is heard.
Matrix long_product(Eigen::Ref<const Matrix> left, Eigen::Ref<const Matrix> right,
                    ThreadPool& pool);

// Calls add(part, sums) for each part with a zeroed table of its own, and returns their total.
template <class Add>
Matrix sum_parts(Index rows, Index columns, Index parts, ThreadPool& pool, Add add) {
  std::vector<Matrix> sums(parts);
  pool.run(parts, [&](Index number) { add(number, sums[number] = Matrix::Zero(rows, columns)); });
  pool.slices(rows * columns, [&](Range range) {
    const auto own = [&](Index number) {
      return Vector::Map(sums[number].data() + range.begin, range.size());
    };
    for (Index number = 1; number < parts; ++number) own(0) += own(number);
  });
  return std::move(sums[0]);
}

// Of this many rows, where each part clears and adds this many sums of its own.
inline Index count_summing_parts(Index rows, Index sums) {
  constexpr double kLeastRows = 8192, kRowsPerSum = 8;
  const Index parts = count_parts(double(rows), kLeastRows + kRowsPerSum * double(sums), 16);
  return double(rows) > 2 * (kLeastRows + double(sums)) ? std::max<Index>(parts, 2) : parts;
}

}  // namespace fastlogit
