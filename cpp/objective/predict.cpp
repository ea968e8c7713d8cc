#include "objective/predict.hpp"

#include "linalg/algebra.hpp"

namespace fastlogit {

bool predict(const DesignMatrix& x, LinearModel model, const double* offsets, Prediction kind,
             double* out, ThreadPool& pool) {
  const Index n = x.shape.rows, p = x.shape.columns, outputs = model.family.traits.outputs;
  Buffer<double> arranged;
  const double* coefficients = model.coefficients;
  if (outputs > 1) {
    const Packing packing = x.packing(outputs);
    coefficients = arranged.zeros(packing.size);
    for (const Packing::Segment& segment : packing.segments) {
      for (Index k = 0; k < outputs; ++k) {
        for (Index j = segment.columns.begin; j < segment.columns.end; ++j)
          arranged[segment(k, j)] = model.coefficients[k * p + j];
      }
    }
  }

  const Index width = prediction_width(model.family, kind), block = x.block_rows(outputs);
  const Index blocks = ceil_div(n, block), stride = round_up(std::min(block, n), 8);
  // A part must repay starting a thread.
  const double work = double(x.shape.stored + 16 * n) * double(outputs + 3);
  const Index parts = count_parts(work, 2e6, std::min<Index>(blocks, 4096));
  std::atomic<bool> finite = true;
  pool.run(parts, [&](Index number) {
    pool.checkpoint();
    Buffer<double> buffer(width * stride), scratch;
    const Range mine = piece(blocks, parts, number);
    for (Index first = mine.begin * block; first < std::min(mine.end * block, n); first += block) {
      const ScoreBlock scores{buffer.data(), std::min(block, n - first), outputs, stride};
      const auto output = [&](Index k) { return Vector::Map(&buffer[k * stride], scores.rows); };
      for (Index k = 0; k < outputs; ++k) {
        output(k).setConstant(model.intercepts[k]);
        if (offsets) output(k) += Vector::Map(offsets + k * n + first, scores.rows);
      }
      x.add_scores(first, coefficients, scores, false, scratch);
      for (Index k = 0; k < outputs; ++k) {
        if ((output(k) * 0.0).sum() != 0) finite = false;
      }
      if (kind != Prediction::scores)
        model.family.probabilities(scores, kind == Prediction::log_probabilities);
      for (Index i = 0; i < scores.rows; ++i) {
        for (Index k = 0; k < width; ++k) out[(first + i) * width + k] = buffer[k * stride + i];
      }
    }
  });
  return finite;
}

}  // namespace fastlogit
