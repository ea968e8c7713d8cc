#include "matrix/rounded.hpp"

#include "kernels/algebra.hpp"
#include "kernels/simd.hpp"

namespace fastlogit {
namespace {

using namespace simd;

constexpr Index kPadding = 16;  // whole vectors of float32 on any instruction set

// A block fits the second cache, and float32 adds up its rows with digits to spare.
constexpr Index kBlockEntries = 200000, kMostRows = 512;

// Only rows without weight can be out of range, so any finite value will do for those.
FASTLOGIT_INLINE void store_nearest(std::int16_t* to, Doubles x) {
#if defined(__AVX2__) && !defined(__AVX512F__)  // GCC would take seven shuffles
  const __m128i words = _mm256_cvtpd_epi32(x);
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi32(words, words));
#else
  // The sum has the nearest integer in its lowest bits.
  using Integers = VectorOf<std::int16_t, kWidth * sizeof(std::int16_t)>::type;
  const Integers integers = __builtin_convertvector(Bits(x + 0x1.8p52), Integers);
  std::memcpy(to, &integers, sizeof integers);
#endif
}

// Each block of rows is stored in one piece, in the order of the source, which saves turning it.
class Rounded final : public RowBlocks {
 public:
  Rounded(Index rows, Index columns, bool row_major)
      : rows_(rows),
        columns_(columns),
        row_major_(row_major),
        block_rows_(row_major
                        ? std::clamp<Index>(round_up(kBlockEntries / columns, 8), 32, kMostRows)
                        : std::min(round_up(rows, kPadding), kMostRows)),
        stride_(row_major ? round_up(columns, kPadding) : block_rows_),
        data_(row_major ? rows * stride_ : round_up(rows, block_rows_) * columns) {}

  template <class T>
  void fill(Lines<const T> source, const double* centre, const double* factor, Team& team) {
    // Columns are read in long runs, to stream from memory.
    const Index run = row_major_ ? block_rows_ : 4 * block_rows_,
                across = row_major_ ? columns_ : 64;
    const Index strips = ceil_div(columns_, across);
    team.run(ceil_div(rows_, run) * strips, [&](Index task) {
      team.checkpoint();
      const Index first = task / strips * run, end = std::min(first + run, rows_);
      if (row_major_) {
        for (Index i = first; i < end; ++i) {
          round_line(source[i], columns_, &data_[i * stride_],
                     [=](Doubles x, Index at, auto count) {
                       return (x - load(centre + at, count)) * load(factor + at, count);
                     });
        }
        return;
      }
      const Index left = task % strips * across;
      for (Index j = left; j < std::min(left + across, columns_); ++j) {
        for (Index i = first; i < end; i += block_rows_) {
          round_line(source[j] + i, std::min(block_rows_, end - i),
                     &data_[i * columns_ + j * stride_],
                     [from = centre[j], by = factor[j]](Doubles x, Index, auto) {
                       return (x - from) * by;
                     });
        }
      }
    });
  }

  Layout layout(Index outputs) const override {
    const Index stride = round_up(columns_, kWidth);
    return {stride, 1, outputs * stride};
  }

  Index block_rows(Index) const override { return block_rows_; }

  void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                  Buffer<double>& scratch) const override {
    multiply({coefficients, scores.outputs, columns_, layout(1).size}, block(first, scores.rows),
             row_major_, {scores.data, scores.outputs, scores.rows, scores.stride}, squared,
             scratch);
  }

  void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                    Buffer<double>& scratch) const override {
    multiply({residuals.data, residuals.outputs, residuals.rows, residuals.stride},
             block(first, residuals.rows), !row_major_,
             {gradient, residuals.outputs, columns_, layout(1).size}, squared, scratch);
  }

 private:
  template <class T, class Transform>
  static void round_line(const T* from, Index length, std::int16_t* to, Transform transform) {
    for_vectors(length, [=](Index at, auto count) {
      store_nearest(to + at, transform(load(from + at, count), at, count));
    });
    std::fill(to + length, to + round_up(length, kPadding), std::int16_t(0));
  }

  Lines<const std::int16_t> block(Index first, Index count) const {
    if (row_major_) return {&data_[first * stride_], count, columns_, stride_};
    const Index within = first % block_rows_;
    return {&data_[(first - within) * columns_ + within], columns_, count, stride_};
  }

  static void multiply(Lines<const double> in, Lines<const std::int16_t> lines, bool dots,
                       Lines<double> out, bool squared, Buffer<double>& scratch) {
    const Index in_stride = round_up(in.length, kPadding),
                out_stride = round_up(out.length, kPadding);
    void* const memory = scratch.reserve(in.count * (in_stride + out_stride) / 2);
    float *const narrow = static_cast<float*>(memory), *const sums = narrow + in.count * in_stride;

    // Weights can be far outside float32's range, and subnormal numbers are slow.
    double unit = 1e-290;
    for (Index k = 0; k < in.count; ++k) unit += Vector::Map(in[k], in.length).cwiseAbs().sum();
    const double inverse = 1 / unit;
    for (Index k = 0; k < in.count; ++k) {
      for_vectors(in.length, [=](Index at, auto count) {
        const Doubles share = load(in[k] + at, count) * inverse;
        store_as(narrow + k * in_stride + at, negative_abs(share) > -1e-20 ? 0 : share, kWidth);
      });
    }
    std::fill_n(sums, in.count * out_stride, 0.0f);
    (dots ? add_dots<std::int16_t>
          : add_combinations<std::int16_t>)({narrow, in.count, in.length, in_stride}, lines,
                                            {sums, out.count, out.length, out_stride},
                                            {squared, 512});
    for (Index k = 0; k < out.count; ++k) {
      for_vectors(out.length, [=](Index at, auto count) {
        store(out[k] + at, load(out[k] + at, count) + unit * load(sums + k * out_stride + at),
              count);
      });
    }
  }

  Index rows_, columns_;
  bool row_major_;
  Index block_rows_, stride_;
  Buffer<std::int16_t> data_;
};

}  // namespace

template <class T>
std::unique_ptr<RowBlocks> round_lines(Lines<const T> lines, bool row_major, const double* centre,
                                       const double* factor, Team& team) {
  auto copy = row_major ? std::make_unique<Rounded>(lines.count, lines.length, true)
                        : std::make_unique<Rounded>(lines.length, lines.count, false);
  copy->fill(lines, centre, factor, team);
  return copy;
}

template std::unique_ptr<RowBlocks> round_lines(Lines<const float>, bool, const double*,
                                                const double*, Team&);
template std::unique_ptr<RowBlocks> round_lines(Lines<const double>, bool, const double*,
                                                const double*, Team&);

}  // namespace fastlogit
