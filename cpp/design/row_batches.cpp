#include "design/row_batches.hpp"

#include <atomic>

namespace fastlogit {
namespace {

using Quad = RowBatches::Quad;
using Line = RowBatches::Line;

template <int Lanes>
using Floats = typename simd::VectorOf<float, Lanes * sizeof(float)>::type;

template <int Lanes>
FASTLOGIT_INLINE Floats<Lanes> read(const float* from) {
  Floats<Lanes> vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

FASTLOGIT_INLINE Floats<4> pick(const float* table, const Quad& quad) {
  return Floats<4>{table[quad.columns[0]], table[quad.columns[1]], table[quad.columns[2]],
                   table[quad.columns[3]]};
}

// Adds value * number to the score, with the number moved towards zero by the threshold.
template <bool Thresholded, class V>
FASTLOGIT_INLINE void add_term(V value, V number, V threshold, V& score, V& active) {
  if constexpr (Thresholded) {
    const V above = number > -threshold ? number : -threshold;
    number -= above < threshold ? above : threshold;
    active += number != 0 ? value * value : 0;
  }
  score += value * number;
}

// With one output, a vector holds the four entries of a quad.
template <bool Thresholded>
void score_one(const Quad* quad, std::span<const Line> lines, const BatchTable& table,
               ScoreBlock scores, ScoreBlock active) {
  const float *const numbers = table[0], *const thresholds = table.thresholds.data();
  for (const Line line : lines) {
    Floats<4> score{}, norm{};
    for (const Quad* const end = quad + line.quads; quad < end; ++quad) {
      simd::prefetch(quad, kAhead);
      add_term<Thresholded>(read<4>(quad->values), pick(numbers, *quad),
                            Thresholded ? pick(thresholds, *quad) : Floats<4>{}, score, norm);
    }
    scores.data[line.row] = simd::lane_sums<1>(&score)[0];
    if (Thresholded) active.data[line.row] = simd::lane_sums<1>(&norm)[0];
  }
}

void add_one(const Quad* quad, std::span<const Line> lines, ScoreBlock amounts, float* numbers) {
  for (const Line line : lines) {
    const auto amount = float(amounts.data[line.row]);
    for (const Quad* const end = quad + line.quads; quad < end; ++quad) {
      // A row's columns differ, so all four can be read before any is written.
      const Floats<4> sums = pick(numbers, *quad) + amount * read<4>(quad->values);
      FASTLOGIT_UNROLL
      for (int e = 0; e < 4; ++e) numbers[quad->columns[e]] = sums[e];
    }
  }
}

// With several, it holds the outputs from `first` on. Their table is too large for the near caches.
template <int Lanes, bool Thresholded>
void score_several(const Quad* quad, std::span<const Line> lines, const BatchTable& table,
                   Index first, ScoreBlock scores, ScoreBlock active) {
  constexpr Index kQuadsAhead = 8;
  const float *const numbers = table[0] + first, *const thresholds = table.thresholds.data();
  const Index width = table.width(), count = std::min<Index>(Lanes, scores.outputs - first);
  const Quad* all_end = quad;
  for (const Line line : lines) all_end += line.quads;
  for (const Line line : lines) {
    Floats<Lanes> score[2] = {}, norm{};
    for (const Quad* const end = quad + line.quads; quad < end; ++quad) {
      const Quad& ahead = quad[std::min<Index>(kQuadsAhead, all_end - quad - 1)];
      FASTLOGIT_UNROLL
      for (int e = 0; e < 4; ++e) {
        __builtin_prefetch(numbers + ahead.columns[e] * width);
        const Index column = quad->columns[e];
        add_term<Thresholded>(
            quad->values[e] - Floats<Lanes>{}, read<Lanes>(numbers + column * width),
            (Thresholded ? thresholds[column] : 0) - Floats<Lanes>{}, score[e % 2], norm);
      }
    }
    score[0] += score[1];
    for (Index k = 0; k < count; ++k) scores[first + k][line.row] = score[0][k];
    for (Index k = 0; Thresholded && k < count; ++k) active[first + k][line.row] = norm[k];
  }
}

template <int Lanes>
void add_several(const Quad* quad, std::span<const Line> lines, ScoreBlock amounts, Index first,
                 BatchTable& table) {
  float* const numbers = table[0] + first;
  const Index width = table.width(), count = std::min<Index>(Lanes, amounts.outputs - first);
  float by_row[RowBatches::kMostRows][Lanes];
  std::memset(by_row, 0, sizeof by_row[0] * lines.size());
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0; i < amounts.rows; ++i) by_row[i][k] = float(amounts[first + k][i]);
  }
  for (const Line line : lines) {
    const Floats<Lanes> amount = read<Lanes>(by_row[line.row]);
    for (const Quad* const end = quad + line.quads; quad < end; ++quad) {
      FASTLOGIT_UNROLL
      for (int e = 0; e < 4; ++e) {
        float* const own = numbers + quad->columns[e] * width;
        const Floats<Lanes> sum = read<Lanes>(own) + quad->values[e] * amount;
        std::memcpy(own, &sum, sizeof sum);
      }
    }
  }
}

// Calls use(first output, lanes) on each vector of a table's line.
template <class Use>
void for_output_vectors(Index width, Index outputs, Use use) {
  constexpr int kMost = simd::kLanes<float>;
  const auto in = [&](auto lanes) {
    for (Index first = 0; first < outputs; first += lanes) use(first, lanes);
  };
  if (width == 2) return in(std::integral_constant<int, 2>{});
  if (width == 4) return in(std::integral_constant<int, 4>{});
  if (width == 8) return in(std::integral_constant<int, std::min(8, kMost)>{});
  in(std::integral_constant<int, kMost>{});
}

}  // namespace

// One batch's rows as they come, until they are put in order.
class RowBatches::Draft {
 public:
  explicit Draft(Index columns) : spare_(std::int32_t(columns)) {}

  // entry(at) gives a column and a value, for each `at` below `count`. Zeros are left out. Returns
  // the row's squared norm.
  template <class Entry>
  float add_row(Index row, Index count, Entry entry) {
    if (const Index needed = size_ + count + 4; needed > std::ssize(values_))
      columns_.resize(2 * needed), values_.resize(2 * needed);
    std::int32_t* const columns = &columns_[size_];
    float* const values = &values_[size_];
    Index kept = 0;
    float norm = 0;
    for (Index at = 0; at < count; ++at) {
      const auto [column, value] = entry(at);
      columns[kept] = std::int32_t(column), values[kept] = value;
      norm += value * value;
      kept += value != 0;
    }
    for (std::int32_t e = 0; e < 3; ++e) columns[kept + e] = spare_ + e, values[kept + e] = 0;
    starts_[rows_] = std::exchange(size_, size_ + round_up(kept, 4));
    lines_[rows_++] = {std::int32_t(row), std::int32_t(ceil_div(kept, 4))};
    return norm;
  }

  Index quads() const { return size_ / 4; }

  // Fills a batch that has room for them, and starts afresh.
  void move_to(Quad* quad, std::span<Line> lines) {
    std::array<std::int64_t, kMostRows> order;
    for (Index i = 0; i < rows_; ++i) order[i] = lines_[i].quads * kMostRows + i;
    std::sort(order.begin(), order.begin() + rows_);
    for (Index place = 0; place < rows_; ++place) {
      const Index i = order[place] % kMostRows;
      lines[place] = lines_[i];
      for (Index at = starts_[i], end = at + 4 * lines_[i].quads; at < end; at += 4, ++quad)
        std::copy_n(&columns_[at], 4, quad->columns), std::copy_n(&values_[at], 4, quad->values);
    }
    rows_ = size_ = 0;
  }

 private:
  const std::int32_t spare_;
  Index rows_ = 0, size_ = 0;
  std::array<Index, kMostRows> starts_;
  std::array<Line, kMostRows> lines_;
  std::vector<std::int32_t> columns_;
  std::vector<float> values_;
};

RowBatches::RowBatches(const DesignMatrix& x, Selection rows, Index batch_rows,
                       std::span<const Column> columns, ThreadPool& pool)
    : rows_(std::ssize(rows)),
      batch_rows_(batch_rows),
      columns_(std::ssize(columns)),
      batches_(ceil_div(rows_, batch_rows)),
      quads_(x.shape.stored / 4 + rows_ + 1),
      lines_(rows_),
      norms_(rows_),
      overlaps_(rows_) {
  constexpr Index kRowsAhead = 6;
  assert(columns_ == x.shape.columns + 1 && x.shape.stored <= kMostBatched &&
         batch_rows <= kMostRows);
  std::atomic<Index> used = 0;  // where a batch lies changes no result
  const Index parts = count_parts(double(x.shape.stored), 5e4, std::min<Index>(size(), 16));
  pool.run(parts, [&](Index number) {
    Draft draft(columns_);
    const Buffer<Index> indices(columns_);
    const Buffer<double> values(columns_);
    const Range mine = piece(size(), parts, number);
    for (Index batch = mine.begin; batch < mine.end; ++batch) {
      pool.checkpoint();
      const Range own = places(batch);
      for (Index place = own.begin; place < own.end; ++place) {
        Index count = x.read_row(rows[place], rows[std::min(place + kRowsAhead, rows_ - 1)],
                                 indices.data(), values.data());
        indices[count] = columns_ - 1, values[count++] = 1;
        float overlap = 0;
        norms_[place] = draft.add_row(place - own.begin, count, [&](Index at) {
          const Column column = columns[indices[at]];
          const auto value = float(values[at] * column.factor);
          overlap += std::abs(value) * column.typical;
          return std::pair(indices[at], value);
        });
        overlaps_[place] = float(own.size() - 1) * overlap;
      }
      batches_[batch] = &quads_[used.fetch_add(draft.quads())];
      draft.move_to(batches_[batch], lines(batch));
    }
  });
}

void RowBatches::keep(Selection columns, ThreadPool& pool) {
  std::vector<std::int32_t> numbers(columns_ + BatchTable::kSpareColumns, -1);
  columns_ = std::ssize(columns);
  for (Index at = 0; at < columns_; ++at) numbers[columns[at]] = std::int32_t(at);
  const Index parts = count_parts(double(size()), 16, 16);
  pool.run(parts, [&](Index number) {
    pool.checkpoint();
    Draft draft(columns_);
    const Range mine = piece(size(), parts, number);
    for (Index batch = mine.begin; batch < mine.end; ++batch) {
      const Quad* quad = batches_[batch];
      for (const Line line : lines(batch)) {
        norms_[places(batch).begin + line.row] =
            draft.add_row(line.row, 4 * line.quads, [&](std::size_t at) {
              const std::int32_t column = numbers[quad[at / 4].columns[at % 4]];
              return std::pair(column, column >= 0 ? quad[at / 4].values[at % 4] : 0);
            });
        quad += line.quads;
      }
      draft.move_to(batches_[batch], lines(batch));
    }
  });
}

void RowBatches::score(Index batch, const BatchTable& table, ScoreBlock scores,
                       ScoreBlock active) const {
  const Quad* const quads = batches_[batch];
  const auto own = lines(batch);
  const bool plain = table.thresholds.empty();
  if (table.width() == 1)
    return (plain ? score_one<false> : score_one<true>)(quads, own, table, scores, active);
  for_output_vectors(table.width(), scores.outputs, [&](Index first, auto lanes) {
    (plain ? score_several<lanes(), false> : score_several<lanes(), true>)(quads, own, table, first,
                                                                           scores, active);
  });
}

void RowBatches::add(Index batch, ScoreBlock amounts, BatchTable& table) const {
  const Quad* const quads = batches_[batch];
  const auto own = lines(batch);
  if (table.width() == 1) return add_one(quads, own, amounts, table[0]);
  for_output_vectors(table.width(), amounts.outputs, [&](Index first, auto lanes) {
    add_several<lanes()>(quads, own, amounts, first, table);
  });
}

}  // namespace fastlogit
