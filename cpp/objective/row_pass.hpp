#pragma once

#include "design/row_blocks.hpp"
#include "objective/problem.hpp"
#include "objective/row_selection.hpp"

namespace fastlogit {

// X or its quantized copy, and how its entries become standardised ones.
struct RowSource {
  std::shared_ptr<const RowBlocks> matrix;
  std::shared_ptr<const Scaling> units;
  bool quantized = false;
};

// The scaling must outlive it.
inline RowSource exact_source(std::shared_ptr<const RowBlocks> x, const Scaling& scaling) {
  return {std::move(x), std::shared_ptr<const Scaling>(std::shared_ptr<void>(), &scaling)};
}

// Threaded products with the standardised X, which is never formed: X theta forwards, and X' r
// backwards. A pass finishes with a block of rows while it is in the cache. It knows no loss.
class RowPass {
 public:
  // What one thread needs for one piece of a pass. Pieces are fixed by the problem, and added in
  // order, so the bits do not depend on the threads.
  struct alignas(64) Part {
    Buffer<double> scores, scratch, totals, products[2];
    double sum = 0;
  };

  RowPass(Problem& problem, RowSource source, Index outputs, RowSelection selection);

  const RowSource source;
  const RowSelection selection;

  Index part_count() const { return std::ssize(parts_); }

  // X theta as a function that fills the scores of the rows from `first` on. There is one at a
  // time, as the coefficients' memory is reused.
  auto scorer(const Vector& theta) {
    return [this, intercepts = pack(theta)](Index first, ScoreBlock scores, const double* offsets,
                                            Buffer<double>& scratch) {
      for (Index k = 0; k < scores.outputs; ++k) {
        output_array(scores, k) = intercepts[k];
        if (!offsets) continue;
        output_array(scores, k) +=
            Eigen::ArrayXd::Map(offsets + k * problem_.shape.rows + first, scores.rows);
      }
      source.matrix->add_scores(first, coefficients_.data(), scores, false, scratch);
    };
  }

  // Calls body(rows, room for their scores, part) on each run of rows, and adds up what it returns.
  // The body may add to the first `products` of the products below.
  template <class Body>
  double sweep(int products, Body body) {
    problem_.pool.run(part_count(), [&](Index number) {
      Part& mine = start_part(number, products);
      const Range runs = piece(std::ssize(selection.runs), part_count(), number);
      for (Index at = runs.begin, allowance = 0; at < runs.end; ++at) {
        if ((allowance -= block_work_) < 0) problem_.pool.checkpoint(), allowance = 1 << 20;
        const Range rows = selection.runs[at];
        mine.sum +=
            body(rows, ScoreBlock{mine.scores.data(), rows.size(), layout_.outputs, stride_}, mine);
      }
    });
    problem_.passes += selection.share;
    double sum = 0;
    for (const Part& one : parts_) sum += one.sum;
    return selection.multiplier * sum;
  }

  // The first product is X' r. After the sweep, `products` gives it by coordinate.
  void add_products(Range rows, ScoreBlock r, Part& mine) const;
  Vector products() const;
  // The second is that of the squares of X's entries with the same r.
  void add_squared_products(Range rows, ScoreBlock r, Part& mine) const;
  Vector squared_products(const Vector& products) const;

 private:
  Part& start_part(Index number, int products);
  // Lays out the coefficients of the source's own columns, and returns the intercepts for them.
  Vector pack(const Vector& theta);
  Vector collect(int product, const Vector& centre, const Vector& scale) const;

  Problem& problem_;
  const ParameterLayout layout_;
  const Packing packing_;
  Index stride_, block_work_;
  std::vector<Part> parts_;
  Buffer<double> coefficients_;
};

}  // namespace fastlogit
