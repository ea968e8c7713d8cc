#include "kernels/simd.hpp"
#include "matrix/compress.hpp"

namespace fastlogit {
namespace {

using namespace simd;

struct DeviationSums {
  Doubles first{}, second{};
  Doubles lowest = broadcast(kInfinity), highest = broadcast(-kInfinity);

  FASTLOGIT_INLINE void add(Doubles x, Doubles origin, Doubles weight) {
    const Doubles deviation = x - origin, weighted = weight * deviation;
    first += weighted;
    second += weighted * deviation;
    lowest = weight > 0.0 ? min(x, lowest) : lowest;
    highest = weight > 0.0 ? max(x, highest) : highest;
  }
};

template <class T>
class Dense final : public Matrix {
 public:
  Dense(const T* data, Index rows, Index columns, Index stride, bool row_major,
        std::vector<double> shift, Buffer<T> owned = {})
      : Matrix({rows, columns, rows * columns,
                row_major ? Storage::row_major : Storage::column_major}),
        data_(data),
        stride_(stride),
        row_major_(row_major),
        shift_(std::move(shift)),
        owned_(std::move(owned)) {}

  Layout layout(Index outputs) const override {
    const Index stride = round_up(shape.columns, kWidth);
    return {stride, 1, outputs * stride};
  }

  Index block_rows(Index outputs) const override {
    // Column-major blocks need long runs of each column to stream from memory. Row-major ones are
    // small, so that the next one is fetched while this one is in use.
    if (!row_major_) return outputs > 16 ? 256 : 1024;
    return std::clamp<Index>(round_up(2048 / (shape.columns + 1), 8), outputs == 1 ? 8 : 32, 256);
  }

  void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                  Buffer<double>& scratch) const override {
    const Lines<const double> in{coefficients, scores.outputs, shape.columns, layout(1).size};
    const Lines<double> out{scores.data, scores.outputs, scores.rows, scores.stride};
    if (row_major_ && shape.columns < 4 * scores.outputs && shape.columns < 64) {
      // Summing the lanes of many short dot products costs more than turning the block.
      return add_combinations(in, transposed(first, scores.rows, scratch), out, {squared});
    }
    with_block(first, scores.rows, scratch, [&](auto lines) {
      row_major_ ? add_dots(in, lines, out, {squared, ahead(scores.rows)})
                 : add_combinations(in, lines, out, {squared, 8 * stride_ * Index(sizeof(T))});
    });
  }

  void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                    Buffer<double>& scratch) const override {
    const Lines<const double> in{residuals.data, residuals.outputs, residuals.rows,
                                 residuals.stride};
    const Lines<double> out{gradient, residuals.outputs, shape.columns, layout(1).size};
    with_block(first, residuals.rows, scratch, [&](auto lines) {
      row_major_ ? add_combinations(in, lines, out, {squared, 2 * ahead(residuals.rows)})
                 : add_dots(in, lines, out, {squared, 0});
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
        for (Index i = 0; i < count; ++i) out[i][a] = column[rows[i]];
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

  std::shared_ptr<const Matrix> copy_columns(Selection columns, Team& team) const override {
    const Index width = std::ssize(columns), stride = round_up(width, kWidth);
    const Indices rows = all_indices(shape.rows);
    Buffer<double> copy(shape.rows * stride);
    double* const data = copy.data();
    constexpr Index batch = 64;
    team.run(ceil_div(shape.rows, batch), [&](Index part) {
      team.checkpoint();
      const Index first = part * batch, count = std::min(batch, shape.rows - first);
      gather({rows.data() + first, std::size_t(count)}, columns,
             {data + first * stride, count, width, stride});
    });
    return std::make_shared<Dense<double>>(data, shape.rows, width, stride, true,
                                           std::vector<double>{}, std::move(copy));
  }

 private:
  void add_deviations(Range rows, const double* weights, const double* origin, Moments& sums,
                      Team& team) const override {
    const Index block = row_major_ ? std::max<Index>(block_rows(1), 16) : 4096;
    const std::vector<double> ones(weights ? 0 : std::min(block, rows.size()), 1.0);
    Buffer<double> scratch;
    for (Index first = rows.begin; first < rows.end; first += block) {
      if (!row_major_ || (first - rows.begin) / block % 64 == 0) team.checkpoint();
      const Index count = std::min(block, rows.end - first);
      const double* weight = weights ? weights + first : ones.data();
      with_block(first, count, scratch, [&](auto lines) {
        row_major_ ? add_row_deviations(lines, weight, origin, sums)
                   : add_column_deviations(lines, weight, origin, sums);
      });
    }
  }

  template <class Stored>
  void add_row_deviations(Lines<const Stored> rows, const double* weights, const double* origin,
                          Moments& sums) const {
    const Index next_block = ahead(rows.count);
    for_vectors(rows.length, [&](Index j, auto count) {
      DeviationSums mine{load(&sums.mean[j], count), load(&sums.variance[j], count),
                         load(&sums.lowest[j], count), load(&sums.highest[j], count)};
      const Doubles from = load(origin + j, count);
      for (Index i = 0; i < rows.count; ++i) {
        // The next block is fetched in the order of its addresses, which memory serves fastest.
        prefetch(rows.data, next_block + (j * rows.count + i * kWidth) * Index(sizeof(T)));
        mine.add(load(rows[i] + j, count), from, broadcast(weights[i]));
      }
      store(&sums.mean[j], mine.first, count);
      store(&sums.variance[j], mine.second, count);
      store(&sums.lowest[j], mine.lowest, count);
      store(&sums.highest[j], mine.highest, count);
    });
  }

  template <class Stored>
  static void add_column_deviations(Lines<const Stored> columns, const double* weights,
                                    const double* origin, Moments& sums) {
    for (Index j = 0; j < columns.count; ++j) {
      DeviationSums mine;
      for_vectors(columns.length, [&](Index i, auto count) {
        mine.add(load(columns[j] + i, count), broadcast(origin[j]), load(weights + i, count));
      });
      sums.mean[j] += sum(mine.first);
      sums.variance[j] += sum(mine.second);
      for (int lane = 0; lane < kWidth; ++lane) {
        sums.lowest[j] = std::min(sums.lowest[j], double(mine.lowest[lane]));
        sums.highest[j] = std::max(sums.highest[j], double(mine.highest[lane]));
      }
    }
  }

  Index ahead(Index rows) const { return rows * stride_ * Index(sizeof(T)); }

  // Calls use(lines) on a block of rows: in place, or on a shifted copy.
  template <class Use>
  void with_block(Index first, Index count, Buffer<double>& scratch, Use use) const {
    const Lines<const T> lines =
        row_major_ ? Lines<const T>{data_ + first * stride_, count, shape.columns, stride_}
                   : Lines<const T>{data_ + first, shape.columns, count, stride_};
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
  Buffer<T> owned_;
};

}  // namespace

template <class T>
std::shared_ptr<const Matrix> view_dense(const T* data, Index rows, Index columns, Index stride,
                                         bool row_major, std::vector<double> shift) {
  return std::make_shared<Dense<T>>(data, rows, columns, stride, row_major, std::move(shift));
}

template std::shared_ptr<const Matrix> view_dense(const float*, Index, Index, Index, bool,
                                                  std::vector<double>);
template std::shared_ptr<const Matrix> view_dense(const double*, Index, Index, Index, bool,
                                                  std::vector<double>);

}  // namespace fastlogit
