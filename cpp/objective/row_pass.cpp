#include "objective/row_pass.hpp"

namespace fastlogit {
namespace {

// A part must repay a hand-over between threads, and clearing and adding its own gradient. Work is
// in multiply-adds of a dense entry.
Index count_pass_parts(Shape shape, Index outputs, Index packed, bool quantized,
                       const RowSelection& selection) {
  const double entries = double(shape.dense_entries() + 4 * shape.indexed_entries());
  const double work =
      selection.share * (entries * double(outputs + 3) + double(shape.rows * outputs) * 48);
  const double overhead = 4e5 + double(packed) * (quantized                        ? 1024
                                                  : shape.dense() || shape.factors ? 256
                                                                                   : 64);
  // The second part halves the pass, so it may cost more than the others.
  const double worth = work > std::max(8e5, overhead / 2) ? std::max(work, 2 * overhead) : work;
  return count_parts(worth, overhead, std::min<Index>(std::ssize(selection.runs), 64));
}

auto packed_run(double* packed, const Packing::Segment& segment, Index output, Range columns) {
  return Vector::Map(packed + segment(output, columns.begin), columns.size(),
                     Eigen::InnerStride<>(segment.column_stride));
}

}  // namespace

RowPass::RowPass(Problem& problem, RowSource from, Index outputs, RowSelection rows)
    : source(std::move(from)),
      selection(std::move(rows)),
      problem_(problem),
      layout_{outputs, problem.shape.columns},
      packing_(source.matrix->packing(outputs)),
      parts_(count_pass_parts(problem.shape, outputs, packing_.size, source.quantized, selection)) {
  const Index block = source.matrix->block_rows(outputs);
  assert(std::ranges::all_of(selection.runs, [=](Range run) { return run.size() <= block; }));
  stride_ = round_up(std::min(block, problem.shape.rows), 8);
  block_work_ = block * outputs * (1 + problem.shape.stored / (problem.shape.rows + 1));
  coefficients_.zeros(packing_.size);
}

RowPass::Part& RowPass::start_part(Index number, int products) {
  Part& mine = parts_[number];
  for (int i = 0; i < products; ++i) mine.products[i].zeros(packing_.size);
  mine.totals.zeros(round_up(layout_.outputs, 8));
  mine.scores.reserve(layout_.outputs * stride_);
  mine.sum = 0;
  return mine;
}

Vector RowPass::pack(const Vector& theta) {
  assert(theta.size() == layout_.size());
  const Scaling& units = *source.units;
  const Index pieces = count_parts(double(layout_.size()), 16384);
  Matrix centred = Matrix::Zero(layout_.outputs, pieces);
  problem_.pool.run(pieces, [&](Index number) {
    const Range mine = piece(layout_.columns, pieces, number);
    packing_.for_segments(mine, [&](const Packing::Segment& segment, Range columns) {
      for (Index k = 0; k < layout_.outputs; ++k) {
        const auto own = part(theta, layout_.coordinates(k, columns));
        const auto raw = own.cwiseProduct(part(units.scale, columns));
        packed_run(coefficients_.data(), segment, k, columns) = raw;
        centred(k, number) += raw.dot(part(units.centre, columns));
      }
    });
  });
  Vector intercepts = -centred.rowwise().sum();
  for (Index k = 0; k < layout_.outputs; ++k)
    intercepts[k] += theta[layout_.intercept(k)] * units.scale[layout_.columns];
  return intercepts;
}

void RowPass::add_products(Range rows, ScoreBlock r, Part& mine) const {
  for (Index k = 0; k < r.outputs; ++k) mine.totals[k] += output_array(r, k).sum();
  source.matrix->add_gradient(rows.begin, r, mine.products[0].data(), false, mine.scratch);
}

void RowPass::add_squared_products(Range rows, ScoreBlock r, Part& mine) const {
  source.matrix->add_gradient(rows.begin, r, mine.products[1].data(), true, mine.scratch);
}

Vector RowPass::products() const { return collect(0, source.units->centre, source.units->scale); }

// With u = s (x - c), the sum of r u^2 is s^2 (sum r x^2 - c^2 sum r) - 2 c s sum r u.
Vector RowPass::squared_products(const Vector& products) const {
  const Scaling& units = *source.units;
  Vector out = collect(1, units.centre.cwiseAbs2(), units.scale.cwiseAbs2());
  const Vector twice = 2 * units.centre.cwiseProduct(units.scale);
  for (Index k = 0; k < layout_.outputs; ++k)
    part(out, layout_.coordinates(k)) -= twice.cwiseProduct(part(products, layout_.coordinates(k)));
  return out;
}

// Adds up the parts' products with the source's columns, and then centres and scales them.
Vector RowPass::collect(int product, const Vector& centre, const Vector& scale) const {
  Vector totals = Vector::Zero(layout_.outputs), out(layout_.size());
  for (const Part& one : parts_) totals += Vector::Map(one.totals.data(), layout_.outputs);
  double* const sum = parts_[0].products[product].data();
  const auto add_parts = [&](Index first, Index length) {
    for (Index i = 1; i < part_count(); ++i)
      Vector::Map(sum + first, length) += Vector::Map(&parts_[i].products[product][first], length);
  };
  const Index pieces = count_parts(double(packing_.size * part_count()), 32768);
  problem_.pool.run(pieces, [&](Index number) {
    const Range mine = piece(layout_.columns, pieces, number);
    packing_.for_segments(mine, [&](const Packing::Segment& segment, Range columns) {
      // Where outputs are interleaved, one run holds them all.
      for (Index run = 0; run < (segment.column_stride == 1 ? layout_.outputs : 1); ++run)
        add_parts(segment(run, columns.begin), columns.size() * segment.column_stride);
      for (Index k = 0; k < layout_.outputs; ++k) {
        const auto raw = packed_run(sum, segment, k, columns);
        part(out, layout_.coordinates(k, columns)) =
            selection.multiplier *
            part(scale, columns).cwiseProduct(raw - part(centre, columns) * totals[k]);
      }
    });
  });
  for (Index k = 0; k < layout_.outputs; ++k)
    out[layout_.intercept(k)] = selection.multiplier * scale[layout_.columns] * totals[k];
  return out;
}

}  // namespace fastlogit
