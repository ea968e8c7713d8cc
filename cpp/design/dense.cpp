#include "design/compress.hpp"
#include "design/quantized.hpp"
#include "simd/simd.hpp"

namespace fastlogit {
namespace {

using namespace simd;

struct DeviationSums {
  Doubles first{}, second{};
  Doubles lowest = broadcast(kInfinity), highest = broadcast(-kInfinity);

  FASTLOGIT_INLINE void add(Doubles x, Doubles origin) {
    const Doubles deviation = x - origin;
    first += deviation;
    second += deviation * deviation;
    lowest = min(x, lowest);
    highest = max(x, highest);
  }

  FASTLOGIT_INLINE void add(Doubles x, Doubles origin, Doubles weight) {
    const Doubles deviation = x - origin, weighted = weight * deviation;
    first += weighted;
    second += weighted * deviation;
    lowest = weight > 0.0 ? min(x, lowest) : lowest;
    highest = weight > 0.0 ? max(x, highest) : highest;
  }
};

template <class T>
class Dense final : public DesignMatrix {
 public:
  Dense(const T* data, Index rows, Index columns, Index stride, bool row_major,
        std::vector<double> shift)
      : DesignMatrix({rows, columns, rows * columns, columns}),
        data_(data),
        stride_(stride),
        row_major_(row_major),
        shift_(std::move(shift)) {}

  Packing packing(Index outputs) const override { return dense_packing(shape.columns, outputs); }
  Index packed_size(Index outputs) const override {
    return outputs * dense_stride(shape.columns, outputs);
  }

  Index block_rows(Index outputs) const override {
    // Both orders need long runs to stream from memory: of each column, or of an eighth of the
    // rows. A block of columns must still fit the last cache, and a block of rows the second.
    if (!row_major_) {
      const Index fitting = Index(2 << 20) / (Index(sizeof(T)) * (shape.columns + 64 * outputs));
      return std::clamp<Index>(round_up(fitting, 64), 384, 1024);
    }
    const Index fitting = Index(192 << 10) / (Index(sizeof(T)) * (shape.columns + 4 * outputs));
    return std::clamp<Index>(round_up(fitting, 8), outputs == 1 ? 8 : 32, 1024);
  }

  Index shortest_run() const override { return !row_major_ ? 64 : shape.columns < 64 ? 32 : 8; }

  void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                  Buffer<double>& scratch) const override {
    const Lines<const double> in{coefficients, scores.outputs, shape.columns,
                                 dense_stride(shape.columns, scores.outputs)};
    const Lines<double> out{scores.data, scores.outputs, scores.rows, scores.stride};
    if (row_major_ && shape.columns < 4 * scores.outputs && shape.columns < 64) {
      // Summing the lanes of many short dot products costs more than turning the block.
      return add_combinations(in, transposed(first, scores.rows, scratch), out, {squared});
    }
    with_block(first, scores.rows, scratch, [&](auto lines) {
      row_major_ ? add_dots(in, lines, out, {squared, kAhead})
                 : add_combinations(in, lines, out, {squared, 8 * stride_ * Index(sizeof(T))});
    });
  }

  void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                    Buffer<double>& scratch) const override {
    const Lines<const double> in{residuals.data, residuals.outputs, residuals.rows,
                                 residuals.stride};
    const Lines<double> out{gradient, residuals.outputs, shape.columns,
                            dense_stride(shape.columns, residuals.outputs)};
    with_block(first, residuals.rows, scratch, [&](auto lines) {
      row_major_ ? add_combinations(in, lines, out, {squared, kAhead})
                 : add_dots(in, lines, out, {squared, 0});
    });
  }

  bool can_quantize() const override { return shape.stored <= kMostQuantized; }

  std::unique_ptr<RowBlocks> quantized(const double* centre, const double* factor,
                                       ThreadPool& pool) const override {
    std::vector<double> origin(centre, centre + shape.columns);
    for (std::size_t j = 0; j < shift_.size(); ++j) origin[j] += shift_[j];
    return quantize_lines(in_place(0, shape.rows), row_major_, origin.data(), factor, pool);
  }

  Moments moments(const double* weights, ThreadPool& pool) const override {
    // Columns stream from memory only in long runs.
    return moments_by_parts(weights, row_major_ ? 128 : 4096, pool,
                            [&](Range rows, const double* origin, Moments& sums) {
                              add_deviations(rows, weights, origin, sums, pool);
                            });
  }

  Index read_row(Index row, Index upcoming, Index* columns, double* values) const override {
    const Index down = row_major_ ? stride_ : 1, across = row_major_ ? 1 : stride_;
    for (Index j = 0; j < shape.columns; j += row_major_ ? 64 / sizeof(T) : 1) {
      prefetch(data_ + upcoming * down + j * across, 0);
    }
    Index count = 0;
    for (Index j = 0, p = shape.columns; j < p; ++j) {
      const double x = data_[row * down + j * across] - (shift_.empty() ? 0 : shift_[j]);
      columns[count] = j;
      values[count] = x;
      count += x != 0;
    }
    return count;
  }

  void gather(Selection rows, Selection columns, Lines<double> out) const override {
    const Index count = std::ssize(rows), width = std::ssize(columns);
    if (!row_major_) {
      for (Index a = 0; a < width; ++a) {
        const T* column = data_ + columns[a] * stride_;
        for (Index i = 0; i < count; ++i) {
          if (i % 4 == 0) prefetch(column + rows[i], 4 * stride_ * Index(sizeof(T)));
          out[i][a] = column[rows[i]];
        }
      }
    } else if (width == shape.columns && std::is_sorted(columns.begin(), columns.end())) {
      for (Index i = 0; i < count; ++i) {
        const T* row = data_ + rows[i] * stride_;
        const Index ahead =
            (rows[std::min(i + 4, count - 1)] - rows[i]) * stride_ * Index(sizeof(T));
        for_vectors(width, [&](Index at, auto lanes) {
          prefetch(row + at, ahead);
          store(out[i] + at, load(row + at, lanes), lanes);
        });
      }
    } else {
      for (Index i = 0; i < count; ++i) {
        const T* row = data_ + rows[i] * stride_;
        for (Index a = 0; a < width; ++a) out[i][a] = row[columns[a]];
      }
    }
    if (shift_.empty()) return;
    for (Index i = 0; i < count; ++i) {
      for (Index a = 0; a < width; ++a) out[i][a] -= shift_[columns[a]];
    }
  }

  Compressed compress(Selection rows, Selection columns, bool by_row) const override {
    constexpr Index batch = 32;
    const Index count = std::ssize(rows), width = std::ssize(columns);
    Buffer<double> buffer(batch * width);
    return compress_entries(count, width, by_row, [&](auto emit) {
      for (Index first = 0; first < count; first += batch) {
        const Lines<double> tile{buffer.data(), std::min(batch, count - first), width, width};
        gather(rows.subspan(first, tile.count), columns, tile);
        for (Index a = 0; a < width; ++a) {
          for (Index i = 0; i < tile.count; ++i) {
            if (tile[i][a] != 0) emit(first + i, a, tile[i][a]);
          }
        }
      }
    });
  }

  bool can_append_rows() const override { return shift_.empty(); }

  void append_rows(Range rows, Compressed& out) const override {
    if (!row_major_) return append_from_columns(rows, out);
    for (Index row = rows.begin; row < rows.end; ++row) {
      for_nonzeros(data_ + row * stride_, shape.columns, 4 * kAhead, [&](Index column, T value) {
        out.indices.push_back(std::int32_t(column)), out.values.push_back(value);
      });
      out.starts.push_back(std::ssize(out.values));
    }
  }

  const double* whole_column(Index column) const override {
    if constexpr (std::is_same_v<T, double>) {
      if (!row_major_ && (shift_.empty() || shift_[column] == 0)) return data_ + column * stride_;
    }
    return nullptr;
  }

 private:
  template <class Use>
  FASTLOGIT_INLINE static void for_nonzeros(const T* line, Index length, Index ahead, Use use) {
    // One word of flags for many entries, so that there is a branch for each non-zero alone.
    for (Index first = 0; first < length; first += 64) {
      std::uint64_t flags = 0;
      for_vectors(std::min<Index>(64, length - first), [&](Index at, auto count) {
        prefetch(line + first + at, ahead);
        flags |= nonzero_lanes(load(line + first + at, count)) << at;
      });
      for (; flags; flags &= flags - 1) {
        const Index at = first + std::countr_zero(flags);
        use(at, line[at]);
      }
    }
  }

  void append_from_columns(Range rows, Compressed& out) const {
    struct Entry {
      std::int32_t row, column;
      T value;
    };
    std::vector<Entry> entries;
    // The runs are short, so it is the same rows of a later column that are fetched.
    const Index ahead =
        ceil_div(4 * kAhead, (rows.size() + 1) * Index(sizeof(T))) * stride_ * Index(sizeof(T));
    for (std::int32_t j = 0; j < shape.columns; ++j) {
      for_nonzeros(data_ + j * stride_ + rows.begin, rows.size(), ahead,
                   [&](Index i, T value) { entries.push_back({std::int32_t(i), j, value}); });
    }
    const Compressed sorted = compress_entries(rows.size(), shape.columns, true, [&](auto emit) {
      for (const Entry& entry : entries) emit(entry.row, entry.column, entry.value);
    });
    for (Index i = 1; i <= rows.size(); ++i)
      out.starts.push_back(std::ssize(out.values) + sorted.starts[i]);
    out.indices.insert(out.indices.end(), sorted.indices.begin(), sorted.indices.end());
    out.values.insert(out.values.end(), sorted.values.begin(), sorted.values.end());
  }

  void add_deviations(Range rows, const double* weights, const double* origin, Moments& sums,
                      ThreadPool& pool) const {
    const Index block = row_major_ ? block_rows(1) : 4096;
    Buffer<double> scratch;
    for (Index first = rows.begin; first < rows.end; first += block) {
      pool.checkpoint();
      const double* own = weights ? weights + first : nullptr;
      with_block(first, std::min(block, rows.end - first), scratch, [&](auto lines) {
        if (row_major_) return add_row_deviations(lines, own, origin, sums);
        const Index pieces = count_parts(double(lines.count * lines.length), 2e5);
        pool.run(pieces, [&](Index number) {
          add_column_deviations(lines, piece(lines.count, pieces, number), own, origin, sums);
        });
      });
    }
  }

  template <class Stored>
  static void add_row_deviations(Lines<const Stored> rows, const double* weights,
                                 const double* origin, Moments& sums) {
    // Eight rows at a time, from eight long streams, as in add_dots.
    const Index spread = ceil_div(rows.count, 8);
    double *const first = sums.mean.data(), *const second = sums.variance.data();
    double *const lowest = sums.lowest.data(), *const highest = sums.highest.data();
    for (Index row = 0; row < spread; ++row) {
      for_vectors(rows.length, [&](Index j, auto count) __attribute__((always_inline)) {
        DeviationSums mine{load(first + j, count), load(second + j, count), load(lowest + j, count),
                           load(highest + j, count)};
        const Doubles from = load(origin + j, count);
        if (weights) {
          for (Index i = row; i < rows.count; i += spread)
            mine.add(load(rows[i] + j, count), from, broadcast(weights[i]));
        } else {
          for (Index i = row; i < rows.count; i += spread) mine.add(load(rows[i] + j, count), from);
        }
        store(first + j, mine.first, count);
        store(second + j, mine.second, count);
        store(lowest + j, mine.lowest, count);
        store(highest + j, mine.highest, count);
      });
    }
  }

  template <class Stored>
  static void add_column_deviations(Lines<const Stored> columns, Range chosen,
                                    const double* weights, const double* origin, Moments& sums) {
    static constexpr double kOnes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (Index j = chosen.begin; j < chosen.end; ++j) {
      const Stored* const column = columns[j];
      const Doubles from = broadcast(origin[j]);
      DeviationSums halves[2];  // two chains, and two streams
      const Index half = weights ? 0 : columns.length / (2 * kWidth) * kWidth;
      for (Index i = 0; i < half; i += kWidth) {
        halves[0].add(load(column + i), from);
        halves[1].add(load(column + half + i), from);
      }
      for_vectors(columns.length - 2 * half, [&](Index i, auto count) {
        halves[0].add(load(column + 2 * half + i, count), from,
                      load(weights ? weights + i : kOnes, count));
      });
      sums.mean[j] += sum(halves[0].first + halves[1].first);
      sums.variance[j] += sum(halves[0].second + halves[1].second);
      const Doubles lowest = min(halves[0].lowest, halves[1].lowest),
                    highest = max(halves[0].highest, halves[1].highest);
      for (int lane = 0; lane < kWidth; ++lane) {
        sums.lowest[j] = std::min(sums.lowest[j], double(lowest[lane]));
        sums.highest[j] = std::max(sums.highest[j], double(highest[lane]));
      }
    }
  }

  Lines<const T> in_place(Index first, Index count) const {
    if (row_major_) return {data_ + first * stride_, count, shape.columns, stride_};
    return {data_ + first, shape.columns, count, stride_};
  }

  // Calls use(lines) on a block of rows: in place, or on a shifted copy.
  template <class Use>
  void with_block(Index first, Index count, Buffer<double>& scratch, Use use) const {
    const Lines<const T> lines = in_place(first, count);
    if (shift_.empty()) return use(lines);
    const Index stride = round_up(lines.length, kWidth);
    double* const copy = scratch.reserve(lines.count * stride);
    for (Index line = 0; line < lines.count; ++line) {
      for_vectors(lines.length, [&](Index at, auto lanes) {
        const Doubles shift = row_major_ ? load(&shift_[at], lanes) : broadcast(shift_[line]);
        store(copy + line * stride + at, load(lines[line] + at, lanes) - shift);
      });
    }
    use(Lines<const double>{copy, lines.count, lines.length, stride});
  }

  Lines<const double> transposed(Index first, Index count, Buffer<double>& scratch) const {
    const Index stride = round_up(count, kWidth);
    double* const copy = scratch.reserve(shape.columns * stride);
    for (Index j = 0; j < shape.columns; ++j) {
      const double shift = shift_.empty() ? 0 : shift_[j];
      for (Index i = 0; i < count; ++i)
        copy[j * stride + i] = data_[(first + i) * stride_ + j] - shift;
    }
    return {copy, shape.columns, count, stride};
  }

  const T* data_;
  Index stride_;
  bool row_major_;
  std::vector<double> shift_;
};

}  // namespace

template <class T>
std::shared_ptr<const DesignMatrix> view_dense(const T* data, Index rows, Index columns,
                                               Index stride, bool row_major,
                                               std::vector<double> shift) {
  return std::make_shared<Dense<T>>(data, rows, columns, stride, row_major, std::move(shift));
}

template std::shared_ptr<const DesignMatrix> view_dense(const float*, Index, Index, Index, bool,
                                                        std::vector<double>);
template std::shared_ptr<const DesignMatrix> view_dense(const double*, Index, Index, Index, bool,
                                                        std::vector<double>);

}  // namespace fastlogit
