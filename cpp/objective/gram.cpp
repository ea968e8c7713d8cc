#include "objective/gram.hpp"

namespace fastlogit {
namespace {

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

// Fills the upper triangle in bands, since a transposed walk through a large table thrashes.
void mirror_lower(Matrix& table, ThreadPool& pool) {
  constexpr Index band = 32;
  for (Index first = 0; first < table.cols(); first += band) {
    if (first > 0) pool.checkpoint();
    const Index end = std::min(first + band, table.cols());
    for (Index a = first + 1; a < table.rows(); ++a) {
      for (Index b = first; b < std::min(a, end); ++b) table(b, a) = table(a, b);
    }
  }
}

template <class T>
void fill_panel(const Task& task, Range rows, double unit, Buffer<double>& scratch,
                Lines<T> panel) {
  // Below this, float32 products would turn subnormal and slow.
  constexpr double kNegligible = sizeof(T) == 4 ? 1e-12 : 0;
  constexpr Index kBatch = 32;
  const Index width = task.scale.size(), stride = round_up(width, 8);
  const double *const centre = task.centre.data(), *const scale = task.scale.data();
  for (Index first = rows.begin; first < rows.end; first += kBatch) {
    const Lines<double> raw{scratch.reserve(kBatch * stride), std::min(kBatch, rows.end - first),
                            width, stride};
    for (Index i = 0; i < raw.count; ++i) raw[i][width - 1] = 1;
    task.x.gather(task.rows.subspan(first, raw.count), task.terms.columns, raw);
    for (Index i = 0; i < raw.count; ++i) {
      const double* const row = raw[i];
      T* __restrict out = panel[first - rows.begin + i];
      for (Index g = 0; g < task.factors.cols(); ++g) {
        const Indices& places = task.terms.places[g];
        const Index count = std::ssize(places);
        double factor = task.factors(first + i, g) * unit;
        if (factor < kNegligible) factor = 0;
        const auto entry = [=](Index a) { return T((row[a] - centre[a]) * scale[a] * factor); };
        if (places.back() == count - 1) {
          for (Index a = 0; a < count; ++a) out[a] = entry(a);
        } else {
          for (Index a = 0; a < count; ++a) out[a] = entry(places[a]);
        }
        out += count;
      }
    }
  }
}

template <class T>
Matrix panel_gram(const Task& task) {
  const Index size = task.terms.count, rows = std::ssize(task.rows);
  // An odd number of cache lines spreads a panel's rows over the cache's sets.
  constexpr Index line = 64 / sizeof(T), depth = 128;
  const Index stride = (ceil_div(size, line) | 1) * line;
  // Threads share out the rows of a narrow product, and the strips of a wide one.
  const Index strips = ceil_div(size, kProductStrip);
  const bool wide = strips > 4;
  const double work = double(rows) * panel_row_cost(double(size));
  const Index parts = wide ? 1 : count_parts(work, 3e4 + 8 * double(size * size), 16);
  const Index fills = wide ? 4 : 1;
  const double largest = task.factors.maxCoeff(), unit = largest > 0 ? 1 / largest : 1;

  std::vector<Buffer<T>> sums(parts);
  task.pool.run(parts, [&](Index number) {
    const Lines<T> sum{sums[number].zeros(size * stride), size, size, stride};
    const Buffer<T> panel(depth * stride);
    std::vector<Buffer<double>> scratch(fills);
    const Range mine = piece(rows, parts, number);
    for (Index first = mine.begin; first < mine.end; first += depth) {
      task.pool.checkpoint();
      const Index count = std::min(depth, mine.end - first);
      task.pool.run(fills, [&](Index fill) {
        const Range own = piece(count, fills, fill);
        fill_panel<T>(task, {first + own.begin, first + own.end}, unit, scratch[fill],
                      {panel.data() + own.begin * stride, own.size(), size, stride});
      });
      const Lines<const T> lines{panel.data(), count, size, stride};
      if (!wide) {
        add_upper_product(lines, lines, {0, size}, sum);
        continue;
      }
      task.pool.run(strips, [&](Index from_end) {  // the tallest strips first
        const Index begin = (strips - 1 - from_end) * kProductStrip;
        add_upper_product(lines, lines, {begin, std::min(begin + kProductStrip, size)}, sum);
      });
    }
  });

  Matrix out(size, size);
  for (Index a = 0; a < size; ++a) {
    if (a % 256 == 255) task.pool.checkpoint();
    auto column = out.col(a).tail(size - a);
    column.setZero();
    for (const Buffer<T>& sum : sums) {
      column += Eigen::VectorX<T>::Map(&sum[a * stride + a], size - a).template cast<double>();
    }
    column *= largest * largest;
  }
  mirror_lower(out, task.pool);
  return out;
}

// Sums products of raw non-zeros and then centres them, for which each group gets a column of ones.
Matrix scattered_gram(const Task& task, double row_cost) {
  const Index groups = task.factors.cols(), ones = task.scale.size() - 1,
              rows = std::ssize(task.rows);
  Indices term_of(groups * (ones + 1), -1), kept, constant, place;
  Index size = 0;
  for (Index g = 0; g < groups; ++g) {
    Index* const own = &term_of[g * (ones + 1)];
    for (const Index at : task.terms.places[g])
      kept.push_back(own[at] = size++), place.push_back(at);
    if (own[ones] < 0) own[ones] = size++;
    constant.resize(kept.size(), own[ones]);
  }

  const double set_up =
      1e5 + 8 * double(size * size) + double(task.x.shape.stored + task.x.shape.columns) / 4;
  const Index parts = count_parts(double(rows) * row_cost, set_up, size > 2048 ? 1 : 8);
  std::vector<Matrix> sums(parts);
  task.pool.run(parts, [&](Index number) {
    Matrix& sum = sums[number] = Matrix::Zero(size, size);
    const Range mine = piece(rows, parts, number);
    const Compressed entries =
        task.x.compress(task.rows.subspan(mine.begin, mine.size()), task.terms.columns, true);
    Indices terms(size);
    std::vector<double> values(size);
    for (Index i = 0; i < mine.size(); ++i) {
      if (i % 64 == 0) task.pool.checkpoint();
      Index count = 0;
      for (Index g = 0; g < groups; ++g) {
        const Index* const own = &term_of[g * (ones + 1)];
        const double factor = task.factors(mine.begin + i, g);
        for (Index at = entries.starts[i]; at < entries.starts[i + 1]; ++at) {
          if (own[entries.indices[at]] < 0) continue;
          terms[count] = own[entries.indices[at]];
          values[count++] = factor * entries.values[at];
        }
        terms[count] = own[ones];
        values[count++] = factor;
      }
      for (Index a = 0; a < count; ++a) {
        double* const column = &sum(0, terms[a]);
        const double value = values[a];
        for (Index b = a; b < count; ++b) column[terms[b]] += value * values[b];
      }
    }
  });
  for (Index number = 1; number < parts; ++number) sums[0] += sums[number];

  // Unsorted rows may have put a product in either triangle.
  const Matrix& sum = sums[0];
  const auto raw = [&](Index a, Index b) { return a == b ? sum(a, a) : sum(a, b) + sum(b, a); };
  Matrix out(kept.size(), kept.size());
  for (Index b = 0; b < out.cols(); ++b) {
    task.pool.checkpoint();
    const double centre = task.centre[place[b]];
    const auto with_b = [&](Index term) {
      return raw(term, kept[b]) - (centre == 0 ? 0 : centre * raw(term, constant[b]));
    };
    for (Index a = b; a < out.rows(); ++a) {
      const double shift = task.centre[place[a]];
      const double entry = with_b(kept[a]) - (shift == 0 ? 0 : shift * with_b(constant[a]));
      out(a, b) = entry * task.scale[place[a]] * task.scale[place[b]];
    }
  }
  mirror_lower(out, task.pool);
  return out;
}

}  // namespace

Matrix gram(const DesignMatrix& x, const Scaling& scaling, Selection rows,
            std::span<const Indices> groups, const Matrix& factors, bool precise,
            ThreadPool& pool) {
  Terms terms(groups, x.shape.columns);
  if (rows.empty()) return Matrix::Zero(terms.count, terms.count);
  const Vector centre = terms.pick(scaling.centre), scale = terms.pick(scaling.scale);
  const auto multiply = [&](const DesignMatrix& source, Selection chosen, Terms used) {
    const Task task{source, chosen, factors, std::move(used), centre, scale, pool};
    return precise ? panel_gram<double>(task) : panel_gram<float>(task);
  };
  if (x.shape.dense()) return multiply(x, rows, std::move(terms));

  const double row_cost =
      scattered_row_cost(x.shape.density() * double(terms.count) + double(groups.size()));
  if (row_cost < 2 * panel_row_cost(double(terms.count))) {
    return scattered_gram({x, rows, factors, std::move(terms), centre, scale, pool}, row_cost);
  }
  // Panels read a few rows at a time, which a matrix stored by columns cannot serve.
  const Index width = std::ssize(terms.columns);
  const auto copy = own_sparse_rows(x.compress(rows, terms.columns, true), width);
  terms.columns = all_indices(width);
  return multiply(*copy, all_indices(std::ssize(rows)), std::move(terms));
}

}  // namespace fastlogit
