// What the two ways to a Gram product share.
#pragma once

#include "objective/gram/gram.hpp"

namespace fastlogit::gram_detail {

// The columns that any group uses, and where each group's are among them. The intercept's column
// of ones comes after them all.
struct Terms {
  Indices columns;
  std::vector<Indices> places;
  Index count = 0;

  Terms(std::span<const Indices> groups, Index intercept) {
    for (const Indices& group : groups) columns.insert(columns.end(), group.begin(), group.end());
    count = std::ssize(columns);
    if (groups.size() > 1) std::sort(columns.begin(), columns.end());
    columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    if (columns.back() == intercept) columns.pop_back();
    for (const Indices& group : groups) {
      Indices& own = places.emplace_back(group.size());
      for (std::size_t a = 0, place = 0; a < group.size(); own[a++] = Index(place)) {
        while (place < columns.size() && columns[place] < group[a]) ++place;
      }
    }
  }

  Vector pick(const Vector& by_column) const {
    Vector out(columns.size() + 1);
    out << by_column(columns), by_column.tail(1);
    return out;
  }
};

struct Task {
  const DesignMatrix& x;
  Selection rows;
  const Matrix& factors;
  Terms terms;
  Vector centre, scale;  // by place
  ThreadPool& pool;
};

// Rows of B, by their place in the task, with each entry times `unit`.
template <class T>
void fill_panel(const Task& task, Range rows, double unit, Buffer<double>& scratch, Lines<T> panel);

void mirror_lower(Matrix& table, ThreadPool& pool);

// By dense panels of B, summed in T.
template <class T>
Matrix panel_gram(const Task& task);

// By panels for the dense columns, and by products of non-zeros for the others.
Matrix scattered_gram(const Task& task, double row_cost);

}  // namespace fastlogit::gram_detail
