#include "objective/gram/task.hpp"

namespace fastlogit::gram_detail {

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
    if (width > 1) task.x.gather(task.rows.subspan(first, raw.count), task.terms.columns, raw);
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

template void fill_panel(const Task&, Range, double, Buffer<double>&, Lines<double>);
template Matrix panel_gram<float>(const Task&);
template Matrix panel_gram<double>(const Task&);

}  // namespace fastlogit::gram_detail
