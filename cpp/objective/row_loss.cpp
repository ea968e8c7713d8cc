#include "objective/row_loss.hpp"

#include "design/quantized.hpp"
#include "objective/hessian.hpp"
#include "runtime/random.hpp"

namespace fastlogit {
namespace {

using Array = Eigen::ArrayXd;

Eigen::Map<Array> output(ScoreBlock scores, Index k) {
  return {scores.data + k * scores.stride, scores.rows};
}

}  // namespace

RowLoss::RowLoss(Rows rows, Index outputs, Scaling scaling, ThreadPool& pool)
    : Loss(rows.x->shape, outputs, std::move(scaling), pool),
      rows_(std::move(rows)),
      source_(rows_.x.get()),
      layout_(x().layout(outputs)),
      packed_(outputs * shape.rows) {
  coefficients_.zeros(layout_.size);
  subsample(1);
}

bool RowLoss::can_quantize() const { return !shape.sparse() && shape.stored <= kMostQuantized; }

void RowLoss::read_quantized(bool quantized) {
  if (quantized && !quantized_ && can_quantize()) {
    const Index p = shape.columns;
    const Vector factor =
        kLargestQuantized * scaling.scale.cwiseQuotient(scaling.max_abs.cwiseMax(1e-150));
    quantized_ = x().quantized(scaling.centre.data(), factor.data(), pool);
    quantized_units_ = {Vector::Zero(width()), scaling.max_abs / kLargestQuantized,
                        scaling.max_abs};
    quantized_units_.scale[p] = scaling.scale[p];
    ++passes;
  }
  source_ = quantized && quantized_ ? quantized_.get() : rows_.x.get();
  noise = reads_quantized() ? kQuantizedNoise : kExactNoise;
  if (norm_state_ == Norms::wanted) set_norm_terms();
  subsample(1);
}

bool RowLoss::subsample(Index every) {
  block_rows_ = source_->block_rows(outputs);
  // Neighbouring rows are often alike, so a sample takes the shortest runs that are cheap to read.
  const Index run = every == 1 ? block_rows_ : x().shortest_run();
  if (every > 1 && shape.rows < 32 * every * run) return false;
  blocks_.clear();
  Index weighted = 0, kept = 0;
  for (Index first = 0, seen = 0, chosen = 0; first < shape.rows; first += run) {
    const Range block{first, std::min(first + run, shape.rows)};
    const double* weights = rows_.weights;
    if (weights && std::all_of(weights + block.begin, weights + block.end, std::logical_not{}))
      continue;
    weighted += block.size();
    if (seen == 0) chosen = Index(random_unit(first) * double(every));
    if (seen == chosen) blocks_.push_back(block), kept += block.size();
    if (++seen == every) seen = 0;
  }
  const double boost_before = std::exchange(boost_, kept ? double(weighted) / double(kept) : 1);
  share = double(kept) / double(std::max<Index>(shape.rows, 1));
  if (norm_state_ == Norms::known && boost_ != boost_before) norm_state_ = Norms::unasked;

  // A part must repay a hand-over between threads, and clearing and adding its own gradient.
  const double products = double(shape.stored) * (shape.sparse() ? 4 : 1) * double(outputs + 3);
  const double work = share * (products + double(shape.rows * outputs) * 48);
  const double overhead = 4e5 + double(layout_.size) * (shape.sparse()      ? 64
                                                        : reads_quantized() ? 1024
                                                                            : 256);
  // The second part halves the pass, so it may cost more than the others.
  const double worth = work > std::max(8e5, overhead / 2) ? std::max(work, 2 * overhead) : work;
  parts_.resize(count_parts(worth, overhead, std::min<Index>(std::ssize(blocks_), 64)));
  return true;
}

template <class Body>
void RowLoss::sweep(int products, Body body) {
  const Index stride = round_up(std::min(block_rows_, shape.rows), 8);
  const Index block_work = block_rows_ * outputs * (1 + shape.stored / (shape.rows + 1));
  pool.run(std::ssize(parts_), [&](Index number) {
    Part& mine = parts_[number];
    for (int i = 0; i < products; ++i) mine.products[i].zeros(layout_.size);
    mine.totals.zeros(round_up(outputs, 8));
    mine.loss = 0;
    double* const scores = mine.scores.reserve(outputs * stride);
    const Range blocks = piece(std::ssize(blocks_), std::ssize(parts_), number);
    for (Index at = blocks.begin, allowance = 0; at < blocks.end; ++at) {
      if ((allowance -= block_work) < 0) pool.checkpoint(), allowance = 1 << 20;
      body(blocks_[at], ScoreBlock{scores, blocks_[at].size(), outputs, stride}, mine);
    }
  });
  passes += share;
}

void RowLoss::add_products(Range block, ScoreBlock residuals, Part& mine) const {
  for (Index k = 0; k < outputs; ++k) mine.totals[k] += output(residuals, k).sum();
  source_->add_gradient(block.begin, residuals, mine.products[0].data(), false, mine.scratch);
}

// Adds up the parts' products with raw columns, and turns them into those with standardised ones.
void RowLoss::collect(int product, const Vector& centre, const Vector& scale, double* out) const {
  Vector totals = Vector::Zero(outputs);
  for (const Part& one : parts_) totals += Vector::Map(one.totals.data(), outputs);
  const Index pieces = count_parts(double(layout_.size * std::ssize(parts_)), 32768);
  pool.run(pieces, [&](Index number) {
    const Range columns = piece(shape.columns, pieces, number);
    double* const sum = parts_[0].products[product].data();
    const Index runs = layout_.column_stride == 1 ? outputs : 1;
    const Index length = columns.size() * layout_.column_stride;
    for (Index run = 0; run < runs; ++run) {
      const Index first = layout_(run, columns.begin);
      for (std::size_t i = 1; i < parts_.size(); ++i) {
        Vector::Map(sum + first, length) +=
            Vector::Map(parts_[i].products[product].data() + first, length);
      }
    }
    for (Index k = 0; k < outputs; ++k) {
      const auto raw = Vector::Map(sum + layout_(k, columns.begin), columns.size(),
                                   Eigen::InnerStride<>(layout_.column_stride));
      Vector::Map(out + k * width() + columns.begin, columns.size()) =
          boost_ * part(scale, columns).cwiseProduct(raw - part(centre, columns) * totals[k]);
    }
  });
  for (Index k = 0; k < outputs; ++k) {
    out[k * width() + shape.columns] = boost_ * scale[shape.columns] * totals[k];
  }
}

// Lays out the coefficients of the raw columns for the matrix.
void RowLoss::set_coefficients(const Vector& theta) {
  const Index p = shape.columns, pieces = count_parts(double(size()), 16384);
  Matrix centred(outputs, pieces);
  pool.run(pieces, [&](Index number) {
    const Range columns = piece(p, pieces, number);
    for (Index k = 0; k < outputs; ++k) {
      const auto own = theta.segment(k * width() + columns.begin, columns.size());
      const auto raw = own.cwiseProduct(part(units().scale, columns));
      Vector::Map(coefficients_.data() + layout_(k, columns.begin), columns.size(),
                  Eigen::InnerStride<>(layout_.column_stride)) = raw;
      centred(k, number) = raw.dot(part(units().centre, columns));
    }
  });
  intercepts_ = -centred.rowwise().sum();
  for (Index k = 0; k < outputs; ++k) intercepts_[k] += theta[k * width() + p] * units().scale[p];
}

void RowLoss::set_scores(Index first, ScoreBlock scores, bool with_offsets,
                         Buffer<double>& scratch) const {
  for (Index k = 0; k < outputs; ++k) {
    output(scores, k) = intercepts_[k];
    if (!with_offsets || !rows_.offsets) continue;
    output(scores, k) += Array::Map(rows_.offsets + k * shape.rows + first, scores.rows);
  }
  source_->add_scores(first, coefficients_.data(), scores, false, scratch);
}

double RowLoss::evaluate(const Vector& theta, Vector& gradient) {
  set_coefficients(theta);
  const bool with_norms = norm_state_ == Norms::wanted;
  sweep(1, [&](Range block, ScoreBlock scores, Part& mine) {
    set_scores(block.begin, scores, true, mine.scratch);
    mine.loss += loss_and_residuals(scores, rows_.targets + block.begin,
                                    rows_.weights ? rows_.weights + block.begin : nullptr,
                                    {&packed_[block.begin], scores.rows, outputs, shape.rows});
    add_products(block, scores, mine);
    if (with_norms) measure_norms(block, mine);
  });
  if (with_norms) norm_state_ = Norms::known;

  gradient.resize(size());
  collect(0, units().centre, units().scale, gradient.data());
  double loss = 0;
  for (const Part& one : parts_) loss += one.loss;
  return boost_ * loss;
}

void RowLoss::expect(const CurvatureRequest& request) {
  const bool sampled = !request.blocks.empty() && request.rows < share * double(shape.rows);
  if (!sampled || norm_state_ != Norms::unasked) return;
  if (scaling.has_no_outliers()) return void(norm_state_ = Norms::alike);
  norm_state_ = Norms::wanted;
  norms_.zeros(shape.rows);
  set_norm_terms();
}

void RowLoss::set_norm_terms() {
  const auto& [centre, scale, max_abs] = units();
  norm_squares_ = scale.cwiseAbs2();
  norm_constant_ = 1 + norm_squares_.dot(centre.cwiseAbs2());
  norm_linear_ = centre.isZero(0) ? Vector() : Vector(-2 * norm_squares_.cwiseProduct(centre));
}

void RowLoss::measure_norms(Range block, Part& mine) {
  const ScoreBlock norms{mine.scores.data(), block.size(), 1, block.size()};
  output(norms, 0) = norm_constant_;
  source_->add_scores(block.begin, norm_squares_.data(), norms, true, mine.scratch);
  if (norm_linear_.size())
    source_->add_scores(block.begin, norm_linear_.data(), norms, false, mine.scratch);
  Eigen::ArrayXf::Map(&norms_[block.begin], block.size()) =
      output(norms, 0).max(1.0).min(1e30).cast<float>();
}

Matrix RowLoss::diagonal() {
  sweep(2, [&](Range block, ScoreBlock curvatures, Part& mine) {
    for (Index k = 0; k < outputs; ++k) {
      auto curvature = output(curvatures, k);
      for (Index i = 0; i < block.size(); ++i) curvature[i] = variance(k, block.begin + i);
      if (rows_.weights) curvature *= Array::Map(rows_.weights + block.begin, block.size());
    }
    add_products(block, curvatures, mine);
    source_->add_gradient(block.begin, curvatures, mine.products[1].data(), true, mine.scratch);
  });
  Matrix out(size(), 2);
  // With u = s (x - c), the sum of h u^2 is s^2 (sum h x^2 - c^2 sum h) - 2 c s sum h u.
  collect(0, units().centre, units().scale, out.col(1).data());
  collect(1, units().centre.cwiseAbs2(), units().scale.cwiseAbs2(), out.col(0).data());
  const Vector twice = 2 * units().centre.cwiseProduct(units().scale);
  for (Index k = 0; k < outputs; ++k) {
    auto own = out.middleRows(k * width(), width());
    own.col(0) -= twice.cwiseProduct(own.col(1));
  }
  return out;
}

// Calls use(block, changes, part) with the first-order change that a step makes in the residuals.
template <class Use>
void RowLoss::sweep_changes(const Vector& step, int products, Use use) {
  // A ray starts from the point's own coefficients, so they are put aside.
  Buffer<double> coefficients;
  coefficients.zeros(layout_.size);
  std::swap(coefficients, coefficients_);
  const Vector intercepts = intercepts_;
  set_coefficients(step);
  sweep(products, [&](Range block, ScoreBlock moves, Part& mine) {
    set_scores(block.begin, moves, false, mine.scratch);
    apply_curvature(moves, rows_.weights ? rows_.weights + block.begin : nullptr,
                    {&packed_[block.begin], moves.rows, outputs, shape.rows});
    use(block, moves, mine);
  });
  coefficients_ = std::move(coefficients);
  intercepts_ = intercepts;
}

Vector RowLoss::product_with(const Vector& vector) {
  sweep_changes(vector, 1, [&](Range block, ScoreBlock changes, Part& mine) {
    add_products(block, changes, mine);
  });
  Vector product(size());
  collect(0, units().centre, units().scale, product.data());
  return product;
}

double RowLoss::vanishing_curvature(const Vector& step) {
  sweep_changes(step, 0, [&](Range block, ScoreBlock changes, Part& mine) {
    for (Index k = 0; k < outputs; ++k) {
      for (Index row = block.begin; row < block.end; ++row) {
        const double change = output(changes, k)[row - block.begin];
        const double small = weight(row) * std::abs(at(k, row));
        const double fall = std::signbit(at(k, row)) ? change : -change;
        if (fall > small / 2 && small > 0) mine.loss += fall * fall / small;
      }
    }
  });
  double total = 0;
  for (const Part& one : parts_) total += one.loss;
  return total;
}

Curvature RowLoss::curvature(const CurvatureRequest& request) {
  Curvature out(std::max<std::size_t>(request.blocks.size(), 1));
  if (request.blocks.empty()) {
    out[0] = request.along.empty()
                 ? diagonal()
                 : Matrix(product_with(Vector::Map(request.along.data(), size())));
    return out;
  }
  expect(request);
  if (norm_state_ == Norms::wanted) {
    sweep(0, [&](Range block, ScoreBlock, Part& mine) { measure_norms(block, mine); });
    norm_state_ = Norms::known;
  }
  const float* norms = norm_state_ == Norms::known ? norms_.data() : nullptr;
  pool.run(std::ssize(out), [&](Index b) {
    out[b] = hessian(*this, request.blocks[b], request.rows, request.precise, norms);
  });
  passes +=
      std::min(share, request.rows * double(out.size()) / double(std::max<Index>(shape.rows, 1)));
  return out;
}

Matrix RowLoss::residuals() const {
  Matrix out = Matrix::Zero(shape.rows, outputs);
  for (Index k = 0; k < outputs; ++k) {
    for (const Range block : blocks_) {
      for (Index row = block.begin; row < block.end; ++row) {
        const double own = outputs == 1 ? rows_.targets[row] : rows_.targets[row] == double(k);
        out(row, k) = weight(row) * (at(k, row) + (std::signbit(at(k, row)) - own));
      }
    }
  }
  return out;
}

Matrix RowLoss::gradients(const Matrix& residuals) {
  RowLoss wide(rows_, residuals.cols(), scaling, pool);
  wide.quantized_ = quantized_;
  wide.quantized_units_ = quantized_units_;
  wide.read_quantized(reads_quantized());
  wide.sweep(1, [&](Range block, ScoreBlock own, Part& mine) {
    for (Index k = 0; k < own.outputs; ++k)
      output(own, k) = residuals.col(k).segment(block.begin, own.rows);
    wide.add_products(block, own, mine);
  });
  passes += wide.passes;
  Matrix out(width(), residuals.cols());
  wide.collect(0, units().centre, units().scale, out.data());
  return out;
}

std::unique_ptr<RowLoss> RowLoss::on_columns(Selection columns,
                                             std::shared_ptr<const DesignMatrix> copy) const {
  Indices kept(columns.begin(), columns.end());
  kept.push_back(shape.columns);
  Rows rows = rows_;
  rows.x = std::move(copy);
  Scaling narrow{scaling.centre(kept), scaling.scale(kept), scaling.max_abs(kept)};
  return std::make_unique<RowLoss>(std::move(rows), outputs, std::move(narrow), pool);
}

}  // namespace fastlogit
