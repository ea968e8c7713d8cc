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

Matrix StandardisedRows::wide_gram(const double* weights) const {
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

StandardisedRows::Sums StandardisedRows::sum(const double* weights, std::span<const Term> terms,
                                             Index count) const {
  constexpr Index kFewColumns = 48;  // for which a dense product beats reading the rows again
  const Index width = x.shape.columns, stride = round_up(width, kWidth);
  const Index step = std::max<Index>(2048 / stride, 128);
  const Index products = width <= kFewColumns ? width : 0;  // they come after the grouped sums
  const Index parts = count_summing_parts(x.shape.rows, count + products);
  const Matrix total =
      sum_parts(stride, count + products, parts, pool, [&](Index number, Matrix& sums) {
        const Range mine = piece(x.shape.rows, parts, number);
        Buffer<double> buffer, weighted(step * stride);
        for (Index first = mine.begin; first < mine.end; first += step) {
          pool.checkpoint();
          const Lines<double> lines =
              read(indices_in({first, std::min(first + step, mine.end)}), buffer);
          for (const Term& term : terms) {
            for (Index i = 0; i < lines.count; ++i) {
              double* const own = sums.data() + (term.first + term.codes[first + i]) * stride;
              const double weight = term.weights[first + i];
              for (Index at = 0; at < stride; at += kWidth)
                store(own + at, load(own + at) + weight * load(lines[i] + at));
            }
          }
          if (!products) continue;
          for (Index at = 0; at < stride; at += kWidth) {
            for (Index i = 0; i < lines.count; ++i)
              store(&weighted[i * stride + at], weights[first + i] * load(lines[i] + at));
          }
          add_upper_product<double>({lines.data, lines.count, width, stride},
                                    {weighted.data(), lines.count, width, stride}, {0, width},
                                    {&sums(0, count), width, width, stride});
        }
      });
  return {products ? Matrix(total.topRightCorner(width, width).selfadjointView<Eigen::Lower>())
                   : wide_gram(weights),
          total.topLeftCorner(width, count)};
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
