#include "objective/gram/task.hpp"

namespace fastlogit {

Matrix gram(const DesignMatrix& x, const Scaling& scaling, Selection rows,
            std::span<const Indices> groups, const Matrix& factors, bool precise,
            ThreadPool& pool) {
  using namespace gram_detail;
  Terms terms(groups, x.shape.columns);
  if (rows.empty()) return Matrix::Zero(terms.count, terms.count);
  const Vector centre = terms.pick(scaling.centre), scale = terms.pick(scaling.scale);
  const auto multiply = [&](const DesignMatrix& source, Selection chosen, Terms used) {
    const Task task{source, chosen, factors, std::move(used), centre, scale, pool};
    return precise ? panel_gram<double>(task) : panel_gram<float>(task);
  };
  if (x.shape.dense()) return multiply(x, rows, std::move(terms));

  const double row_cost = scattered_row_cost(x.shape, double(terms.count), double(groups.size()));
  if (prefers_scattering(x.shape, row_cost, double(terms.count)))
    return scattered_gram({x, rows, factors, std::move(terms), centre, scale, pool}, row_cost);
  // Panels read a few rows at a time, which a matrix stored by columns cannot serve.
  const Index width = std::ssize(terms.columns);
  const auto copy = own_sparse_rows(x.compress(rows, terms.columns, true), width);
  terms.columns = all_indices(width);
  return multiply(*copy, all_indices(std::ssize(rows)), std::move(terms));
}

}  // namespace fastlogit
