#include "design/compress.hpp"
#include "linalg/sparse_lines.hpp"

namespace fastlogit {
namespace {

// CSR and CSC. Scores gather along rows or scatter along columns; the gradient does the reverse.
template <class T, class I>
class Sparse final : public DesignMatrix {
 public:
  explicit Sparse(const SparseArrays<T, I>& arrays, std::shared_ptr<const void> owned = {})
      : DesignMatrix({arrays.rows, arrays.columns, Index(arrays.starts.back()), 0}),
        arrays_(arrays),
        owned_(std::move(owned)) {}

  Packing packing(Index outputs) const override {
    return {{{{0, shape.columns}, 0, 1, table_width(outputs)}}, packed_size(outputs)};
  }
  Index packed_size(Index outputs) const override { return shape.columns * table_width(outputs); }

  Index block_rows(Index) const override {
    if (arrays_.by_row) return 256;
    // Each block searches every column, which a long run of entries in each has to repay.
    const double run = double(shape.stored) / double(std::max<Index>(shape.columns, 1));
    const Index blocks = std::max<Index>(2, count_parts(run, 512, 1 << 20));
    return std::max<Index>(1024, round_up(ceil_div(shape.rows, blocks), 8));
  }

  Index shortest_run() const override { return arrays_.by_row ? 16 : block_rows(1); }

  void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                  Buffer<double>& scratch) const override {
    const Index width = table_width(scores.outputs);
    double* const table = width == 1 ? scores.data : scratch.zeros(scores.rows * width);
    for_lines({first, first + scores.rows}, squared, [=, this](Index line, auto entries) {
      arrays_.by_row ? entries.add_dots(coefficients, 0, width, table + (line - first) * width)
                     : entries.scatter(coefficients + line * width, table, first, width);
    });
    if (width == 1) return;
    for (Index i = 0; i < scores.rows; ++i) {
      for (Index k = 0; k < scores.outputs; ++k) {
        scores[k][i] += table[i * width + k];
      }
    }
  }

  void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                    Buffer<double>& scratch) const override {
    const Index width = table_width(residuals.outputs);
    double* const table = width == 1 ? residuals.data : scratch.zeros(residuals.rows * width);
    for (Index i = 0; width > 1 && i < residuals.rows; ++i) {
      for (Index k = 0; k < residuals.outputs; ++k) {
        table[i * width + k] = residuals[k][i];
      }
    }
    for_lines({first, first + residuals.rows}, squared, [=, this](Index line, auto entries) {
      arrays_.by_row ? entries.scatter(table + (line - first) * width, gradient, 0, width)
                     : entries.add_dots(table, first, width, gradient + line * width);
    });
  }

  Moments moments(const double* weights, ThreadPool& pool) const override {
    // Each part has four numbers for a column to set up and merge.
    return moments_by_parts(weights, 4, pool, [&](Range rows, const double* origin, Moments& sums) {
      add_deviations(rows, weights, origin, sums, pool);
    });
  }

  bool can_read_rows() const override { return arrays_.by_row; }

  Index read_row(Index row, Index upcoming, Index* columns, double* values) const override {
    if (!arrays_.by_row) throw std::invalid_argument("a CSC matrix cannot be read row by row");
    const auto entries = whole_line<false>(row), next = whole_line<false>(upcoming);
    for (const Index bytes : {0, 64, 128, 192})
      simd::prefetch(next.values, bytes), simd::prefetch(next.indices, bytes);
    Index count = 0;
    for (Index at = 0; at < entries.count; ++at) {
      columns[count] = entries.indices[at];
      values[count] = entries.value(at);
      count += entries.values[at] != 0;
    }
    return count;
  }

  bool can_append_rows() const override {
    return arrays_.by_row && shape.columns <= std::numeric_limits<std::int32_t>::max();
  }

  void append_rows(Range rows, Compressed& out) const override {
    const Index begin = arrays_.starts[rows.begin], end = arrays_.starts[rows.end],
                moved = std::ssize(out.values) - begin;
    out.indices.insert(out.indices.end(), arrays_.indices.begin() + begin,
                       arrays_.indices.begin() + end);
    out.values.insert(out.values.end(), arrays_.values.begin() + begin,
                      arrays_.values.begin() + end);
    std::vector<std::pair<std::int32_t, double>> entries;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index first = out.starts.back(), count = arrays_.starts[row + 1] + moved - first;
      const auto indices = out.indices.begin() + first;
      if (!std::is_sorted(indices, indices + count)) {
        entries.clear();
        for (Index at = first; at < first + count; ++at)
          entries.emplace_back(out.indices[at], out.values[at]);
        std::ranges::sort(entries, {}, &decltype(entries)::value_type::first);
        for (Index a = 0; a < count; ++a) std::tie(indices[a], out.values[first + a]) = entries[a];
      }
      out.starts.push_back(arrays_.starts[row + 1] + moved);
    }
  }

  Compressed compress(Selection rows, Selection columns, bool by_row) const override {
    const Selection lines = arrays_.by_row ? rows : columns,
                    across = arrays_.by_row ? columns : rows;
    std::vector<I> position(arrays_.by_row ? shape.columns : shape.rows, -1);
    for (Index at = 0; at < std::ssize(across); ++at) position[across[at]] = I(at);
    return compress_entries(std::ssize(rows), std::ssize(columns), by_row, [&](auto emit) {
      const bool lines_are_rows = arrays_.by_row;
      for (Index line = 0; line < std::ssize(lines); ++line) {
        const auto entries = whole_line<false>(lines[line]);
        for (Index at = 0; at < entries.count; ++at) {
          const Index other = position[entries.indices[at]];
          if (other < 0) continue;
          emit(lines_are_rows ? line : other, lines_are_rows ? other : line, entries.value(at));
        }
      }
    });
  }

 private:
  void add_deviations(Range rows, const double* weights, const double* origin, Moments& sums,
                      ThreadPool& pool) const {
    struct alignas(64) Column {  // together, so that an entry touches one cache line
      double origin, first = 0, second = 0, weight = 0;
      double lowest = kInfinity, highest = -kInfinity;
      Index count = 0;
    };
    const Buffer<Column> columns(shape.columns);
    for (Index j = 0; j < shape.columns; ++j) columns[j] = {origin[j]};
    for_lines(rows, false, [&](Index line, auto entries) {
      if (line % 4096 == 0) pool.checkpoint();
      for (Index at = 0; at < entries.count; ++at) {
        Column& column = columns[arrays_.by_row ? entries.indices[at] : line];
        const double weight = weights ? weights[arrays_.by_row ? line : entries.indices[at]] : 1;
        const double x = entries.value(at), deviation = x - column.origin;
        column.first += weight * deviation;
        column.second += weight * deviation * deviation;
        if (weight == 0) continue;
        column.weight += weight;
        column.lowest = std::min(column.lowest, x);
        column.highest = std::max(column.highest, x);
        ++column.count;
      }
    });
    const Index counted = weights ? std::count_if(weights + rows.begin, weights + rows.end,
                                                  [](double weight) { return weight > 0; })
                                  : rows.size();
    for (Index j = 0; j < shape.columns; ++j) {
      const Column& column = columns[j];
      const bool has_zeros = column.count < counted;
      const double zeros = has_zeros ? sums.weight - column.weight : 0;
      sums.mean[j] = column.first - zeros * column.origin;
      sums.variance[j] = column.second + zeros * column.origin * column.origin;
      sums.lowest[j] = has_zeros ? std::min(column.lowest, 0.0) : column.lowest;
      sums.highest[j] = has_zeros ? std::max(column.highest, 0.0) : column.highest;
    }
  }

  template <bool Squared>
  SparseLine<T, I, Squared> whole_line(Index line) const {
    const Index start = arrays_.starts[line];
    return {arrays_.values.data() + start, arrays_.indices.data() + start,
            arrays_.starts[line + 1] - start};
  }

  // Calls use(line, entries) on each row in `rows`, or on each column's entries within them.
  template <class Use>
  void for_lines(Range rows, bool squared, Use use) const {
    squared ? for_lines<true>(rows, use) : for_lines<false>(rows, use);
  }

  template <bool Squared, class Use>
  [[gnu::flatten]] void for_lines(Range rows, Use use) const {
    if (arrays_.by_row) {
      for (Index row = rows.begin; row < rows.end; ++row) use(row, whole_line<Squared>(row));
      return;
    }
    for (Index column = 0; column < shape.columns; ++column) {
      const auto whole = whole_line<Squared>(column);
      const I *begin = whole.indices, *end = begin + whole.count;
      if (rows.begin > 0) begin = std::lower_bound(begin, end, rows.begin);
      if (rows.end < shape.rows) end = std::lower_bound(begin, end, rows.end);
      use(column,
          SparseLine<T, I, Squared>{whole.values + (begin - whole.indices), begin, end - begin});
    }
  }

  SparseArrays<T, I> arrays_;
  std::shared_ptr<const void> owned_;
};

void require(bool condition, const char* fault) {
  if (!condition)
    throw std::invalid_argument(std::string("The sparse matrix is corrupt: ") + fault);
}

}  // namespace

template <class T, class I>
IndexOrder check_structure(const SparseArrays<T, I>& arrays) {
  const auto& [values, indices, starts, rows, columns, by_row] = arrays;
  const Index lines = by_row ? rows : columns, length = by_row ? columns : rows;
  require(lines >= 0 && length >= 0 && std::ssize(starts) - 1 == lines,
          "indptr does not match its shape.");
  require(length <= std::numeric_limits<I>::max(), "its index type is too small for its shape.");
  require(starts[0] == 0 && std::is_sorted(starts.begin(), starts.end()),
          "indptr does not rise from 0.");
  const Index stored = starts.back();
  require(stored <= std::ssize(indices) && stored <= std::ssize(values),
          "indptr points past its entries.");
  if (stored == 0) return IndexOrder::sorted;

  // Sorted indices fall only where a line starts. Counting keeps the long loop free of branches.
  I lowest = indices[0], highest = indices[0];
  Index falls = 0;
  for (Index at = 1; at < stored; ++at) {
    lowest = std::min(lowest, indices[at]);
    highest = std::max(highest, indices[at]);
    falls += indices[at] <= indices[at - 1];
  }
  require(lowest >= 0 && highest < length, "an index is out of range.");
  for (Index line = 1; line < lines; ++line) {
    const Index at = starts[line];
    if (at > starts[line - 1] && at < stored) falls -= indices[at] <= indices[at - 1];
  }
  if (falls == 0) return IndexOrder::sorted;

  std::vector<Index> last_line(highest + 1, -1);
  for (Index line = 0; line < lines; ++line) {
    for (Index at = starts[line]; at < starts[line + 1]; ++at) {
      if (std::exchange(last_line[indices[at]], line) == line) return IndexOrder::duplicated;
    }
  }
  return IndexOrder::unsorted;
}

template <class T, class I>
std::shared_ptr<const DesignMatrix> view_sparse(const SparseArrays<T, I>& arrays) {
  return std::make_shared<Sparse<T, I>>(arrays);
}

std::shared_ptr<const DesignMatrix> own_sparse_rows(Compressed rows, Index columns) {
  if (rows.starts.back() > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("a working copy is limited to 2**31 - 1 non-zeros");
  }
  std::vector<std::int32_t> narrow(rows.starts.begin(), rows.starts.end());
  const auto owned = std::make_shared<std::pair<Compressed, std::vector<std::int32_t>>>(
      std::move(rows), std::move(narrow));
  const auto& [entries, starts] = *owned;
  return std::make_shared<Sparse<double, std::int32_t>>(
      SparseArrays<double, std::int32_t>{entries.values, entries.indices, starts,
                                         std::ssize(starts) - 1, columns, true},
      owned);
}

#define FASTLOGIT_INSTANTIATE(T, I)                               \
  template IndexOrder check_structure(const SparseArrays<T, I>&); \
  template std::shared_ptr<const DesignMatrix> view_sparse(const SparseArrays<T, I>&);
FASTLOGIT_INSTANTIATE(float, std::int32_t)
FASTLOGIT_INSTANTIATE(float, std::int64_t)
FASTLOGIT_INSTANTIATE(double, std::int32_t)
FASTLOGIT_INSTANTIATE(double, std::int64_t)

}  // namespace fastlogit
