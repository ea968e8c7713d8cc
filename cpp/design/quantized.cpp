#include "design/quantized.hpp"

#include "linalg/algebra.hpp"

namespace fastlogit {
namespace {

using namespace simd;

constexpr Index kPadding = 16;  // whole vectors of float32 on any instruction set

// A block fits the second cache, and float32 adds up its rows with digits to spare.
constexpr Index kBlockEntries = 200000, kMostRows = 512;

// It is row-major whatever X is, so that both orders take the same steps to the same result.
class Quantized final : public RowBlocks {
 public:
  Quantized(Index rows, Index columns)
      : rows_(rows),
        columns_(columns),
        stride_(round_up(columns, kPadding)),
        data_(rows * stride_) {}

  template <class T>
  void fill_from_rows(Lines<const T> rows, const double* centre, const double* factor,
                      ThreadPool& pool) {
    constexpr Index kStreams = 4;  // memory serves these twice as fast as one
    const Index run = block_rows(1);
    pool.run(ceil_div(rows_, run), [&](Index number) {
      pool.checkpoint();
      const Index first = number * run, count = std::min(run, rows_ - first),
                  apart = ceil_div(count, kStreams);
      for (Index top = first; top < first + apart; ++top) {
        const T* from[kStreams];
        std::int16_t* to[kStreams];
        for (Index s = 0; s < kStreams; ++s) {
          const Index row =
              std::min(top + s * apart, first + count - 1);  // the last may be done twice
          from[s] = rows[row], to[s] = &data_[row * stride_];
          std::fill(to[s] + columns_, to[s] + stride_, std::int16_t(0));
        }
        for_vectors(columns_, [=](Index at, auto lanes) {
          const Doubles origin = load(centre + at, lanes), by = load(factor + at, lanes);
          FASTLOGIT_UNROLL
          for (Index s = 0; s < kStreams; ++s) {
            prefetch(from[s] + at, 2 * kAhead);
            store_nearest(to[s] + at, (load(from[s] + at, lanes) - origin) * by);
          }
        });
      }
    });
  }

  template <class T>
  void fill_from_columns(Lines<const T> columns, const double* centre, const double* factor,
                         ThreadPool& pool) {
    // A tile is tall enough to stream from memory, wide enough to write whole cache lines, and fits
    // the second cache. The compiler turns it with shuffles, eight columns at a time.
    constexpr Index kTall = 1024, kWide = 64, kTurned = 8;
    struct Turned {
      std::int16_t rows[kTall + 4][kTurned];  // the spare ones spread groups over the cache's sets
    };
    const Index across = ceil_div(stride_, kWide);
    pool.run(ceil_div(rows_, kTall) * across, [&](Index number) {
      pool.checkpoint();
      const Index top = number / across * kTall, left = number % across * kWide;
      const Index height = std::min(kTall, rows_ - top), width = std::min(kWide, stride_ - left);
      std::int16_t upright[kTurned][kTall];
      const Buffer<Turned> turned(kWide / kTurned);
      for (Index group = 0; group < width / kTurned; ++group) {
        for (Index a = 0, j = left + group * kTurned; a < kTurned; ++a, ++j) {
          if (j >= columns_) {
            std::fill_n(upright[a], height, std::int16_t(0));
            continue;
          }
          quantize_column(columns[j] + top, height, centre[j], factor[j], upright[a]);
        }
        for (Index i = 0; i < height; ++i) {
          for (Index a = 0; a < kTurned; ++a) turned[group].rows[i][a] = upright[a][i];
        }
      }
      for (Index i = 0; i < height; ++i) {
        std::int16_t* const row = &data_[(top + i) * stride_ + left];
        for (Index group = 0; group < width / kTurned; ++group)
          std::memcpy(row + group * kTurned, turned[group].rows[i], sizeof(Turned::rows[0]));
      }
    });
  }

  Packing packing(Index outputs) const override { return dense_packing(columns_, outputs); }

  Index block_rows(Index) const override {
    return std::clamp<Index>(round_up(kBlockEntries / columns_, 8), 32, kMostRows);
  }

  void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                  Buffer<double>& scratch) const override {
    multiply({coefficients, scores.outputs, columns_, dense_stride(columns_, scores.outputs)},
             block(first, scores.rows), add_dots<std::int16_t>,
             {scores.data, scores.outputs, scores.rows, scores.stride}, squared, scratch);
  }

  void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                    Buffer<double>& scratch) const override {
    multiply({residuals.data, residuals.outputs, residuals.rows, residuals.stride},
             block(first, residuals.rows), add_combinations<std::int16_t>,
             {gradient, residuals.outputs, columns_, dense_stride(columns_, residuals.outputs)},
             squared, scratch);
  }

 private:
  Lines<const std::int16_t> block(Index first, Index count) const {
    return {&data_[first * stride_], count, columns_, stride_};
  }

  static void multiply(Lines<const double> in, Lines<const std::int16_t> lines,
                       decltype(add_dots<std::int16_t>)* product, Lines<double> out, bool squared,
                       Buffer<double>& scratch) {
    const Index in_stride = round_up(in.length, kPadding),
                out_stride = round_up(out.length, kPadding);
    void* const memory = scratch.reserve(in.count * (in_stride + out_stride) / 2);
    float *const narrow = static_cast<float*>(memory), *const sums = narrow + in.count * in_stride;

    // Weights can be far outside float32's range, and subnormal numbers are slow.
    double unit = kTiny;
    for (Index k = 0; k < in.count; ++k) unit += Vector::Map(in[k], in.length).cwiseAbs().sum();
    const double inverse = 1 / unit;
    for (Index k = 0; k < in.count; ++k) {
      for_vectors(in.length, [=](Index at, auto count) {
        const Doubles share = load(in[k] + at, count) * inverse;
        store_as(narrow + k * in_stride + at, negative_abs(share) > -1e-20 ? 0 : share, kWidth);
      });
    }
    std::fill_n(sums, in.count * out_stride, 0.0f);
    product({narrow, in.count, in.length, in_stride}, lines,
            {sums, out.count, out.length, out_stride}, {squared, kAhead});
    for (Index k = 0; k < out.count; ++k) {
      for_vectors(out.length, [=](Index at, auto count) {
        store(out[k] + at, load(out[k] + at, count) + unit * load(sums + k * out_stride + at),
              count);
      });
    }
  }

  Index rows_, columns_, stride_;
  Buffer<std::int16_t> data_;
};

}  // namespace

template <class T>
std::unique_ptr<RowBlocks> quantize_lines(Lines<const T> lines, bool row_major,
                                          const double* centre, const double* factor,
                                          ThreadPool& pool) {
  auto copy = row_major ? std::make_unique<Quantized>(lines.count, lines.length)
                        : std::make_unique<Quantized>(lines.length, lines.count);
  row_major ? copy->fill_from_rows(lines, centre, factor, pool)
            : copy->fill_from_columns(lines, centre, factor, pool);
  return copy;
}

template std::unique_ptr<RowBlocks> quantize_lines(Lines<const float>, bool, const double*,
                                                   const double*, ThreadPool&);
template std::unique_ptr<RowBlocks> quantize_lines(Lines<const double>, bool, const double*,
                                                   const double*, ThreadPool&);

}  // namespace fastlogit
