#include "design/categorical.hpp"

#include <stdexcept>

#include "design/compress.hpp"

namespace fastlogit {
namespace {

// Returns whether any is missing.
template <class Code>
bool check_codes(Codes<Code> codes) {
  if (codes.of_rows.empty()) return false;
  Code lowest = codes.of_rows[0], highest = lowest;
  for (const Code code : codes.of_rows) {
    lowest = code < lowest ? code : lowest;
    highest = code > highest ? code : highest;
  }
  if (Index(lowest) < -1 || Index(highest) >= codes.dictionary)
    throw std::invalid_argument("A categorical column is corrupt: a code is out of range.");
  return Index(lowest) < 0;
}

// sums[place(i)] += value(i). Neighbouring rows often share one of a few places, and would wait
// for each other, so those are summed in several copies.
template <class Place, class Value>
FASTLOGIT_INLINE void add_by_place(Index rows, Index places, double* __restrict sums, Place place,
                                   Value value) {
  constexpr Index kFewPlaces = 32, kCopies = 4;
  Index i = 0;
  if (places <= kFewPlaces && rows >= 8 * places) {
    double copies[kFewPlaces][kCopies];
    std::fill_n(copies[0], places * kCopies, 0.0);
    for (; i + kCopies <= rows; i += kCopies) {
      for (Index c = 0; c < kCopies; ++c) copies[place(i + c)][c] += value(i + c);
    }
    for (Index a = 0; a < places; ++a) sums[a] += std::reduce(copies[a], copies[a] + kCopies);
  }
  FASTLOGIT_UNROLL
  for (; i < rows; ++i) sums[place(i)] += value(i);
}

template <class Code>
class Categorical final : public DesignMatrix {
 public:
  Categorical(std::span<const Code> codes, std::vector<std::int32_t> lookup, Index columns)
      : DesignMatrix({std::ssize(codes), columns, std::ssize(codes), 0, 1}),
        codes_(codes),
        lookup_(std::move(lookup)) {
    const Index dictionary = std::ssize(lookup_) - 1;
    const auto is_column = [=](Index column) { return -1 <= column && column < columns; };
    if (dictionary < 0 || columns < 1 || !std::ranges::all_of(lookup_, is_column))
      throw std::invalid_argument("a factor's lookup does not match its columns");
    codes_are_columns_ = !check_codes<Code>({codes, dictionary});
    for (Index code = 0; code < dictionary; ++code) codes_are_columns_ &= lookup_[code + 1] == code;
  }

  // A column's outputs lie together, so that a row touches one place in memory.
  Packing packing(Index outputs) const override {
    return {{{{0, shape.columns}, 0, 1, outputs}}, packed_size(outputs)};
  }
  Index packed_size(Index outputs) const override { return shape.columns * outputs; }
  Index block_rows(Index outputs) const override { return outputs == 1 ? 1024 : 256; }
  Index shortest_run() const override { return 64; }

  // Its entries are their own squares.
  void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool,
                  Buffer<double>&) const override {
    with_entries(first, [&](auto column, auto entry) {
      if (scores.outputs == 1) {
        double* __restrict const out = scores.data;
        FASTLOGIT_UNROLL
        for (Index i = 0, rows = scores.rows; i < rows; ++i)
          out[i] += entry(i, coefficients[column(i)]);
        return;
      }
      for (Index i = 0; i < scores.rows; ++i) {
        const double* const own = coefficients + column(i) * scores.outputs;
        for (Index k = 0; k < scores.outputs; ++k) scores[k][i] += entry(i, own[k]);
      }
    });
  }

  void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool,
                    Buffer<double>&) const override {
    with_entries(first, [&](auto column, auto entry) {
      if (residuals.outputs == 1) {
        return add_by_place(residuals.rows, shape.columns, gradient, column,
                            [=](Index i) { return entry(i, residuals.data[i]); });
      }
      for (Index i = 0; i < residuals.rows; ++i) {
        double* const own = gradient + column(i) * residuals.outputs;
        for (Index k = 0; k < residuals.outputs; ++k) own[k] += entry(i, residuals[k][i]);
      }
    });
  }

  Moments moments(const double* weights, ThreadPool& pool) const override {
    pool.checkpoint();
    const auto by_code = tally_codes<Code>({codes_, std::ssize(lookup_) - 1}, weights);
    Moments found(shape.columns);
    double elsewhere = 0;
    for (std::size_t slot = 0; slot < lookup_.size(); ++slot)
      (lookup_[slot] < 0 ? elsewhere : found.mean[lookup_[slot]]) += by_code[slot];
    found.weight = std::reduce(by_code.begin(), by_code.end());
    if (found.weight == 0) return found;
    const bool one_level =
        elsewhere == 0 && std::ranges::count(found.mean, 0.0) == shape.columns - 1;
    for (Index j = 0; j < shape.columns; ++j) {
      const bool seen = found.mean[j] > 0, constant = seen && one_level;
      const double share = constant ? 1 : std::min(found.mean[j] / found.weight, 1.0);
      found.mean[j] = share;
      found.variance[j] = share * (1 - share);
      found.lowest[j] = constant;
      found.highest[j] = seen;
    }
    return found;
  }

  Index read_row(Index row, Index upcoming, Index* columns, double* values) const override {
    simd::prefetch(&codes_[upcoming], 0);
    if (column_of(row) < 0) return 0;
    columns[0] = column_of(row);
    values[0] = 1;
    return 1;
  }

  Compressed compress(Selection rows, Selection columns, bool by_row) const override {
    std::vector<std::int32_t> position(shape.columns + 1, -1);
    for (Index at = 0; at < std::ssize(columns); ++at) position[columns[at] + 1] = std::int32_t(at);
    const auto place = [&](Index i) { return position[column_of(rows[i]) + 1]; };
    if (!by_row) {
      return compress_entries(std::ssize(rows), std::ssize(columns), false, [&](auto emit) {
        for (Index i = 0; i < std::ssize(rows); ++i) {
          if (place(i) >= 0) emit(i, place(i), 1.0);
        }
      });
    }
    Compressed out{
        std::vector<std::int64_t>(rows.size() + 1), std::vector<std::int32_t>(rows.size()), {}};
    std::int64_t count = 0;
    for (Index i = 0; i < std::ssize(rows); ++i)
      out.starts[i + 1] = count += (out.indices[count] = place(i)) >= 0;
    out.indices.resize(count);
    out.values.assign(count, 1);
    return out;
  }

 private:
  Index column_of(Index row) const { return lookup_[Index(codes_[row]) + 1]; }

  // Calls use(column, entry) for the rows from `first` on: column(i) is always a valid one, and
  // entry(i, x) is x times the row's entry there. Neither branches.
  template <class Use>
  FASTLOGIT_INLINE void with_entries(Index first, Use use) const {
    const Code* const codes = codes_.data() + first;
    if (codes_are_columns_)
      return use([=](Index i) { return Index(codes[i]); }, [](Index, double x) { return x; });
    const std::int32_t* const lookup = lookup_.data() + 1;
    use([=](Index i) { return Index(std::max(lookup[codes[i]], 0)); },
        [=](Index i, double x) {
          const auto mask = std::uint64_t(~(std::int64_t(lookup[codes[i]]) >> 63));
          return std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & mask);
        });
  }

  std::span<const Code> codes_;
  std::vector<std::int32_t> lookup_;
  bool codes_are_columns_;
};

}  // namespace

template <class Code>
std::vector<double> tally_codes(Codes<Code> codes, const double* weights) {
  check_codes(codes);
  std::vector<double> sums(codes.dictionary + 1);
  const auto slot = [of_rows = codes.of_rows.data()](Index i) { return Index(of_rows[i]) + 1; };
  const Index rows = std::ssize(codes.of_rows), slots = std::ssize(sums);
  weights ? add_by_place(rows, slots, sums.data(), slot, [=](Index i) { return weights[i]; })
          : add_by_place(rows, slots, sums.data(), slot, [](Index) { return 1.0; });
  return sums;
}

template <class Code>
std::shared_ptr<const DesignMatrix> view_categorical(std::span<const Code> codes,
                                                     std::vector<std::int32_t> lookup,
                                                     Index columns) {
  return std::make_shared<Categorical<Code>>(codes, std::move(lookup), columns);
}

#define FASTLOGIT_INSTANTIATE_CODES(Code)                                              \
  template std::vector<double> tally_codes(Codes<Code>, const double*);                \
  template std::shared_ptr<const DesignMatrix> view_categorical(std::span<const Code>, \
                                                                std::vector<std::int32_t>, Index);
FASTLOGIT_INSTANTIATE_CODES(std::int8_t)
FASTLOGIT_INSTANTIATE_CODES(std::uint8_t)
FASTLOGIT_INSTANTIATE_CODES(std::int16_t)
FASTLOGIT_INSTANTIATE_CODES(std::uint16_t)
FASTLOGIT_INSTANTIATE_CODES(std::int32_t)

}  // namespace fastlogit
