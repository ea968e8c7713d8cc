#include "objective/gram/task.hpp"

namespace fastlogit::gram_detail {
namespace {

// B's columns, as dense and indexed terms. Products of indexed terms are summed raw and centred
// afterwards, for which each group gets a dense term of ones.
struct SplitTerms {
  struct Term {
    bool dense;
    Index number;  // among its kind
    Index place;   // in the task
    Index ones;    // the dense term of its group's ones
  };
  std::vector<Term> terms;
  std::vector<Indices> dense_groups;  // of columns, each with the intercept's
  Indices indexed_columns;
  Indices numbers;  // of the indexed terms, by group and then indexed column; or -1
  Index dense_count = 0, indexed_count = 0;

  explicit SplitTerms(const Task& task) {
    const Indices& columns = task.terms.columns;
    Indices position(columns.size() + 1, -1);
    for (std::size_t place = 0; place < columns.size(); ++place) {
      if (task.x.is_dense(columns[place])) continue;
      position[place] = std::ssize(indexed_columns);
      indexed_columns.push_back(columns[place]);
    }
    for (const Indices& places : task.terms.places) {
      const std::size_t first_term = terms.size(), first_number = numbers.size();
      numbers.resize(first_number + indexed_columns.size(), -1);
      Indices& dense = dense_groups.emplace_back();
      for (const Index place : places) {
        if (position[place] >= 0) {
          terms.push_back(
              {false, numbers[first_number + position[place]] = indexed_count++, place, 0});
        } else {
          terms.push_back({true, dense_count + std::ssize(dense), place, 0});
          if (place < std::ssize(columns)) dense.push_back(columns[place]);
        }
      }
      dense.push_back(task.x.shape.columns);
      dense_count += std::ssize(dense);
      for (std::size_t t = first_term; t < terms.size(); ++t) terms[t].ones = dense_count - 1;
    }
  }
};

// The task of the dense terms alone, with plain ones for the intercept.
Task dense_task(const Task& task, const SplitTerms& split) {
  Terms terms(split.dense_groups, task.x.shape.columns);
  Indices places;
  for (const Index column : terms.columns)
    places.push_back(std::ranges::lower_bound(task.terms.columns, column) -
                     task.terms.columns.begin());
  Vector centre(places.size() + 1), scale(places.size() + 1);
  centre << task.centre(places), 0;
  scale << task.scale(places), 1;
  return {task.x, task.rows, task.factors, std::move(terms), centre, scale, task.pool};
}

struct ProductSums {
  Matrix dense;    // its lower triangle
  Matrix cross;    // a column for each indexed term
  Matrix indexed;  // each product in one triangle or the other, as rows may be unsorted
};

ProductSums sum_products(const Task& task, const SplitTerms& split, const Task& dense, Range rows) {
  constexpr Index kPanelRows = 128, kCopiedRows = 1 << 14;
  const Index size = split.dense_count, stride = round_up(size, std::min(size, Index(8)));
  const Index groups = task.factors.cols(), width = std::ssize(split.indexed_columns);
  ProductSums sums{Matrix::Zero(size, size), Matrix::Zero(stride, split.indexed_count),
                   Matrix::Zero(split.indexed_count, split.indexed_count)};
  Buffer<double> panel, scratch;
  panel.zeros(kPanelRows * stride);
  Indices numbers(split.indexed_count);
  std::vector<double> values(split.indexed_count);

  const auto add_row = [&](const Compressed& entries, Index line, Index row, const double* own) {
    Index count = 0;
    for (Index g = 0; g < groups; ++g) {
      const double factor = task.factors(row, g);
      for (Index at = entries.starts[line]; at < entries.starts[line + 1]; ++at) {
        const Index number = split.numbers[g * width + entries.indices[at]];
        if (number < 0) continue;
        numbers[count] = number;
        values[count++] = factor * entries.values[at];
      }
    }
    for (Index a = 0; a < count; ++a) {
      double *const column = &sums.indexed(0, numbers[a]), *const cross =
                                                               &sums.cross(0, numbers[a]);
      const double value = values[a];
      for (Index b = a; b < count; ++b) column[numbers[b]] += value * values[b];
      if (size < 8) {
        for (Index d = 0; d < size; ++d) cross[d] += value * own[d];
        continue;
      }
      for (Index d = 0; d < stride; d += simd::kWidth)
        simd::store(cross + d, simd::load(cross + d) + value * simd::load(own + d));
    }
  };

  // A copy of a few rows stays in the cache, but one of a matrix stored by columns reads it all.
  const Index batch = task.x.shortest_run() <= 64 && task.x.shape.columns < 32 * kCopiedRows
                          ? kCopiedRows
                          : rows.size();
  for (Index begin = rows.begin; begin < rows.end; begin += batch) {
    const Index end = std::min(begin + batch, rows.end);
    const Compressed entries =
        task.x.compress(task.rows.subspan(begin, end - begin), split.indexed_columns, true);
    for (Index first = begin; first < end; first += kPanelRows) {
      task.pool.checkpoint();
      const Lines<double> lines{panel.data(), std::min(kPanelRows, end - first), size, stride};
      fill_panel(dense, {first, first + lines.count}, 1, scratch, lines);
      const Lines<const double> filled{lines.data, lines.count, size, stride};
      add_upper_product(filled, filled, {0, size}, {sums.dense.data(), size, size, size});
      for (Index i = 0; i < lines.count; ++i)
        add_row(entries, first + i - begin, first + i, lines[i]);
    }
  }
  return sums;
}

Matrix standardised(const Task& task, const SplitTerms& split, const ProductSums& sums) {
  using Term = SplitTerms::Term;
  const auto dense = [&](Index a, Index b) { return sums.dense(std::max(a, b), std::min(a, b)); };
  // Of a term, centred, with a dense one.
  const auto with_dense = [&](const Term& term, Index other) {
    if (term.dense) return dense(term.number, other);
    const double centre = task.centre[term.place];
    return sums.cross(other, term.number) - (centre == 0 ? 0 : centre * dense(term.ones, other));
  };
  const auto centred = [&](const Term& a, const Term& b) {
    if (b.dense) return with_dense(a, b.number);
    if (a.dense) return with_dense(b, a.number);
    const double raw = sums.indexed(a.number, b.number) +
                       (a.number == b.number ? 0 : sums.indexed(b.number, a.number));
    const double of_a = task.centre[a.place], of_b = task.centre[b.place];
    return raw - (of_a == 0 ? 0 : of_a * sums.cross(a.ones, b.number)) -
           (of_b == 0 ? 0 : of_b * with_dense(a, b.ones));
  };
  const auto scale = [&](const Term& term) {
    return term.dense && term.number != term.ones ? 1 : task.scale[term.place];
  };
  Matrix out(task.terms.count, task.terms.count);
  for (Index b = 0; b < out.cols(); ++b) {
    task.pool.checkpoint();
    const Term& right = split.terms[b];
    for (Index a = b; a < out.rows(); ++a)
      out(a, b) = centred(split.terms[a], right) * scale(split.terms[a]) * scale(right);
  }
  mirror_lower(out, task.pool);
  return out;
}

}  // namespace

Matrix scattered_gram(const Task& task, double row_cost) {
  const SplitTerms split(task);
  const Task dense = dense_task(task, split);
  const Index rows = std::ssize(task.rows), size = task.terms.count;
  const Shape shape = task.x.shape;
  const Index scanned = task.x.shortest_run() <= 64 && shape.factors ? 0 : shape.stored;
  const double set_up = 1e5 + 8 * double(size * size) + double(scanned + shape.columns) / 4;
  const Index parts = count_parts(double(rows) * row_cost, set_up,
                                  size > 2048  ? 1
                                  : size > 512 ? 2
                                               : 8);
  std::vector<ProductSums> sums(parts);
  task.pool.run(parts, [&](Index number) {
    sums[number] = sum_products(task, split, dense, piece(rows, parts, number));
  });
  for (Index number = 1; number < parts; ++number) {
    sums[0].dense += sums[number].dense;
    sums[0].cross += sums[number].cross;
    sums[0].indexed += sums[number].indexed;
  }
  sums.resize(1);
  return standardised(task, split, sums[0]);
}

}  // namespace fastlogit::gram_detail
