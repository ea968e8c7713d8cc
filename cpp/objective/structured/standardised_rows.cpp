#include "objective/structured/standardised_rows.hpp"

#include "objective/gram/gram.hpp"

namespace fastlogit {

using namespace simd;

Lines<double> StandardisedRows::read(Selection rows, Buffer<double>& buffer) const {
  const Index count = std::ssize(rows), width = x.shape.columns, stride = round_up(width, kWidth);
  const Lines<double> lines{buffer.reserve(count * stride), count, width, stride};
  x.gather(rows, columns, lines);
  for_vectors(width, [&](Index at, auto lanes) {
    const Doubles centre = load(&scaling.centre[at], lanes),
                  scale = load(&scaling.scale[at], lanes);
    for (Index i = 0; i < count; ++i)
      store(lines[i] + at, (load(lines[i] + at, lanes) - centre) * scale);
  });
  return lines;
}

Matrix StandardisedRows::weighted_gram(const double* weights) const {
  // In pieces, as lists of all the rows would cost more in page faults than the product does.
  constexpr Index kPiece = 1 << 14;
  const Index width = x.shape.columns, rows = x.shape.rows, step = std::max(kPiece, 256 * width);
  const Index parts = count_parts(double(rows), double(step), 16);
  return sum_parts(width, width, parts, pool, [&](Index number, Matrix& sum) {
    const Range mine = piece(rows, parts, number);
    for (Index first = mine.begin; first < mine.end; first += step) {
      const Range own{first, std::min(first + step, mine.end)};
      sum += gram(x, scaling, indices_in(own), {&columns, 1},
                  Vector::Map(weights + first, own.size()).cwiseSqrt(), true, pool);
    }
  });
}

Matrix StandardisedRows::grouped_sums(std::span<const Term> terms, Index count) const {
  const Index width = x.shape.columns, stride = round_up(width, kWidth);
  const Index step = std::max<Index>(4096 / stride, 64);
  const Index parts = count_summing_parts(x.shape.rows, count);
  const Matrix padded = sum_parts(stride, count, parts, pool, [&](Index number, Matrix& sums) {
    const Range mine = piece(x.shape.rows, parts, number);
    Buffer<double> buffer;
    for (Index first = mine.begin; first < mine.end; first += step) {
      pool.checkpoint();
      const Lines<double> lines =
          read(indices_in({first, std::min(first + step, mine.end)}), buffer);
      for (const Term& term : terms) {
        for (Index i = 0; i < lines.count; ++i) {
          double* const sum = sums.data() + (term.first + term.codes[first + i]) * stride;
          const double weight = term.weights[first + i];
          for (Index at = 0; at < stride; at += kWidth)
            store(sum + at, load(sum + at) + weight * load(lines[i] + at));
        }
      }
    }
  });
  Matrix out(width + 1, count);
  out << padded.topRows(width), Matrix::Zero(1, count);
  return out;
}

Matrix long_product(Eigen::Ref<const Matrix> left, Eigen::Ref<const Matrix> right,
                    ThreadPool& pool) {
  constexpr Index kStep = 256;
  const Index size = left.rows(), length = left.cols();
  const Index parts = count_parts(double(length), 4096 + 16 * double(size), 16);
  const Matrix lower = sum_parts(size, size, parts, pool, [&](Index number, Matrix& sum) {
    const Range mine = piece(length, parts, number);
    for (Index first = mine.begin; first < mine.end; first += kStep) {
      pool.checkpoint();
      const auto lines = [&](const auto& table) {
        return Lines<const double>{table.col(first).data(), std::min(kStep, mine.end - first), size,
                                   table.outerStride()};
      };
      add_upper_product(lines(left), lines(right), {0, size}, {sum.data(), size, size, size});
    }
  });
  return lower.selfadjointView<Eigen::Lower>();
}

}  // namespace fastlogit
