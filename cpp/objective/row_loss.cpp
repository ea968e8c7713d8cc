#include "objective/row_loss.hpp"

#include "design/quantized.hpp"
#include "objective/row_hessian.hpp"
#include "objective/row_norms.hpp"

namespace fastlogit {
namespace {

// With fewer runs of rows than this, a subsample of sorted data would miss too much.
constexpr Index kFewestSampledRuns = 32;

RowSelection weighted_rows(const Rows& rows, const RowBlocks& matrix, Index outputs) {
  return select_rows(rows.x->shape.rows, rows.outcomes.weights, matrix.block_rows(outputs));
}

}  // namespace

RowLoss::RowLoss(Problem& problem, Rows rows)
    : RowLoss(problem, rows, exact_source(rows.x, problem.scaling),
              weighted_rows(rows, *rows.x, problem.layout.outputs),
              std::make_shared<Recycler<double>>(problem.layout.outputs * problem.shape.rows),
              std::make_shared<Norms>()) {}

RowLoss::RowLoss(const RowLoss& parent, RowSource source, RowSelection selection,
                 std::shared_ptr<Norms> norms)
    : RowLoss(parent.problem, parent.rows, std::move(source), std::move(selection), parent.states_,
              std::move(norms)) {}

RowLoss::RowLoss(Problem& problem, Rows rows, RowSource source, RowSelection selection,
                 std::shared_ptr<Recycler<double>> states, std::shared_ptr<Norms> norms)
    : Loss(problem, {.quantized = source.quantized,
                     .quantizable = rows.x->can_quantize(),
                     .share = selection.share}),
      rows(std::move(rows)),
      pass_(problem, std::move(source), problem.layout.outputs, std::move(selection)),
      states_(std::move(states)),
      norms_(std::move(norms)) {
  assert(this->rows.x->shape.rows == problem.shape.rows);
  assert(this->rows.x->shape.columns == problem.shape.columns);
}

std::unique_ptr<Loss> RowLoss::subsample(Index every) const {
  // Neighbouring rows are often alike, so a sample takes the shortest runs that are cheap to read.
  const Index run = rows.x->shortest_run();
  if (problem.shape.rows < kFewestSampledRuns * every * run) return nullptr;
  return std::unique_ptr<Loss>(
      new RowLoss(*this, exact_source(rows.x, problem.scaling),
                  select_rows(problem.shape.rows, rows.outcomes.weights, run, every),
                  std::make_shared<Norms>()));
}

std::unique_ptr<Loss> RowLoss::quantized() const {
  if (!traits.quantizable) return nullptr;
  const Vector &centre = problem.scaling.centre, &scale = problem.scaling.scale,
               &max_abs = problem.scaling.max_abs;
  const Vector factor = scale.binaryExpr(max_abs, &quantizing_factor);
  std::shared_ptr<const RowBlocks> copy =
      rows.x->quantized(centre.data(), factor.data(), problem.pool);
  ++problem.passes;
  const auto units =
      std::make_shared<Scaling>(Scaling{0 * centre, max_abs / kLargestQuantized, max_abs});
  units->scale.tail(1) = scale.tail(1);
  return std::unique_ptr<Loss>(new RowLoss(
      *this, {copy, units, true}, weighted_rows(rows, *copy, problem.layout.outputs), norms_));
}

Evaluation RowLoss::evaluate(const Vector& theta, const std::optional<CurvatureRequest>& expected) {
  auto hessian = std::make_unique<RowHessian>(*this, states_->lend());
  std::optional<RowNorms> norms;
  if (expected && lacks_norms_for(*expected)) norms.emplace(pass_.source, problem.shape.rows);
  const auto score = pass_.scorer(theta);
  const double loss = pass_.sweep(1, [&](Range run, ScoreBlock scores, RowPass::Part& mine) {
    score(run.begin, scores, rows.offsets, mine.scratch);
    const double own =
        problem.family.evaluate(scores, rows.outcomes.from(run.begin), hessian->state(run));
    pass_.add_products(run, scores, mine);
    if (norms) norms->measure(run, mine);
    return own;
  });
  if (norms) *norms_ = std::move(*norms).take();
  return {loss, pass_.products(), std::move(hessian)};
}

bool RowLoss::lacks_norms_for(const CurvatureRequest& request) const {
  const bool sampled =
      !request.blocks.empty() && request.rows < traits.share * double(problem.shape.rows);
  // Beside the diagonal, blocks hold common columns, to which the rare ones' sizes mean nothing.
  return sampled && !request.with_diagonal && !*norms_ && !problem.scaling.has_no_outliers();
}

const float* RowLoss::norms_for(const CurvatureRequest& request) {
  if (lacks_norms_for(request)) {
    RowNorms norms(pass_.source, problem.shape.rows);
    pass_.sweep(0, [&](Range run, ScoreBlock, RowPass::Part& mine) {
      norms.measure(run, mine);
      return 0.0;
    });
    *norms_ = std::move(norms).take();
  }
  return *norms_ && !request.with_diagonal ? (*norms_)->data() : nullptr;
}

std::optional<Ray> RowLoss::ray(const Vector& theta, const Vector& direction, double share) {
  // Every kind of matrix that can read short runs gets the same rows.
  const Index shortest = rows.x->shortest_run();
  const auto taken = spaced_runs(runs(), shortest <= 64 ? 32 : shortest, share);
  Indices starts(1, 0);
  for (const Range run : taken) starts.push_back(starts.back() + run.size());
  const Index count = starts.back(), outputs = problem.layout.outputs;
  if (count == 0) return std::nullopt;

  Ray ray{problem, Matrix(count, outputs), Matrix(count, outputs), Vector(count), Vector(count)};
  for (Index at = 0; const Range run : taken) {
    for (Index row = run.begin; row < run.end; ++row, ++at) {
      ray.targets[at] = rows.outcomes.targets[row];
      ray.weights[at] = weight(row) * traits.share * double(problem.shape.rows) / double(count);
    }
  }

  const Index pieces = count_parts(double(pass_.part_count()) * share, 0.25, pass_.part_count());
  const auto fill = [&](Matrix& table, const Vector& coefficients, const double* offsets) {
    const auto score = pass_.scorer(coefficients);
    problem.pool.run(pieces, [&](Index number) {
      problem.pool.checkpoint();
      Buffer<double> scratch;
      const Range mine = piece(std::ssize(taken), pieces, number);
      for (Index at = mine.begin; at < mine.end; ++at)
        score(taken[at].begin, score_block(table, {starts[at], starts[at + 1]}), offsets, scratch);
    });
  };
  fill(ray.scores, theta, rows.offsets);
  fill(ray.moves, direction, nullptr);
  problem.passes += double(count) / double(problem.shape.rows);
  return ray;
}

Matrix RowLoss::gradients(const Matrix& residuals) const {
  const Index count = residuals.cols();
  RowPass wide(problem, pass_.source, count, weighted_rows(rows, *pass_.source.matrix, count));
  wide.sweep(1, [&](Range run, ScoreBlock own, RowPass::Part& mine) {
    for (Index k = 0; k < count; ++k)
      output_array(own, k) = residuals.col(k).segment(run.begin, run.size());
    wide.add_products(run, own, mine);
    return 0.0;
  });
  return wide.products().reshaped(problem.layout.width(), count);
}

}  // namespace fastlogit
