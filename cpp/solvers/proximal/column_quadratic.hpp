// Quadratics that read the data's own columns (Yuan, Ho and Lin 2012).
#pragma once

#include "objective/row_hessian.hpp"
#include "solvers/proximal/column_store.hpp"
#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {

// There is one for each RowCurvature. The store must hold the working set's columns.
std::unique_ptr<Quadratic> scalar_columns(const RowHessian& hessian, ColumnStore& store,
                                          Selection working);
// For dense columns, which it rounds to 16 bits.
std::unique_ptr<Quadratic> quantized_columns(const RowHessian& hessian, ColumnStore& store,
                                             Selection working);
std::unique_ptr<Quadratic> coupled_columns(const RowHessian& hessian, const ColumnStore& store,
                                           Selection working);

class ColumnQuadratic : public Quadratic {
 protected:
  using Column = ColumnStore::Column;

  ColumnQuadratic(const Problem& problem, const ColumnStore& store, Selection working) {
    for (const Index coordinate : working) {
      columns_.push_back(store[problem.layout.column_of(coordinate)]);
      scales_.push_back(problem.scaling.scale[problem.layout.column_of(coordinate)]);
    }
  }

  template <class OfCoordinate>
  void set_diagonal(ThreadPool& pool, OfCoordinate of_coordinate) {
    diagonal_.resize(std::ssize(columns_));
    const Index parts = count_parts(double(diagonal_.size()), 64);
    pool.run(parts, [&](Index number) {
      pool.checkpoint();
      const Range mine = piece(diagonal_.size(), parts, number);
      for (Index a = mine.begin; a < mine.end; ++a) diagonal_[a] = of_coordinate(a);
    });
  }

  // Each of several parts adds up its own members' moves of the rows, by add(members, amounts,
  // moves). Their sum goes to `moves`, and gives a member's entry of the product, by slope(member,
  // moves).
  template <class T, class Add, class Slope>
  Product product_by_parts(const Indices& members, T* moves, Index rows, Index parts,
                           ThreadPool& pool, Add add, Slope slope) const {
    // The parts cost alike, and each reads the same columns twice.
    Indices ends(1, 0);
    double total = 0, before = 0;
    for (const Index a : members) total += cost(a);
    for (Index i = 0; i < std::ssize(members); ++i) {
      before += cost(members[i]);
      if (std::ssize(ends) < parts && before * double(parts) >= total * double(ends.size()))
        ends.push_back(i + 1);
    }
    ends.resize(parts + 1, std::ssize(members));
    return [=, &members, &pool,
            others = Eigen::Matrix<T, -1, -1>(rows, parts - 1)](const Vector& vector) mutable {
      pool.run(parts, [&](Index number) {
        T* const own = number == 0 ? moves : &others(0, number - 1);
        std::fill_n(own, rows, T(0));
        add(Selection(members).subspan(ends[number], ends[number + 1] - ends[number]),
            vector.data() + ends[number], own);
      });
      pool.slices(rows, [&](Range range) {
        for (const auto& other : others.colwise())
          Eigen::Matrix<T, -1, 1>::Map(moves + range.begin, range.size()) += part(other, range);
      });
      Vector product(vector.size());
      pool.run(parts, [&](Index number) {
        for (Index i = ends[number]; i < ends[number + 1]; ++i)
          product[i] = slope(members[i], moves);
      });
      return product;
    };
  }

  double cost(Index at) const override {
    return kVisitCost +
           double(columns_[at].count) * (columns_[at].rows ? kIndexedEntryCost : kDenseEntryCost);
  }

  // One sweep read them to set the diagonal.
  double entries_read(double spent) const override {
    double entries = 0, sweep = 0;
    for (Index a = 0; a < std::ssize(columns_); ++a)
      entries += double(columns_[a].count), sweep += cost(a);
    return entries * (1 + spent / sweep);
  }

  std::vector<double> scales_;
  std::vector<Column> columns_;
};

}  // namespace fastlogit
