#include <stdexcept>

#include "design/compress.hpp"

namespace fastlogit {
namespace {

// Matrices of any kinds side by side. Each block of rows goes through them all, so they share one
// pass.
class ColumnBlocks final : public DesignMatrix {
 public:
  ColumnBlocks(Shape shape, std::vector<std::shared_ptr<const DesignMatrix>> matrices)
      : DesignMatrix(shape) {
    for (Index first = 0; auto& matrix : matrices) {
      const Range columns{first, first + matrix->shape.columns};
      blocks_.push_back({std::move(matrix), columns});
      first = columns.end;
    }
  }

  Packing packing(Index outputs) const override {
    Packing whole{{}, 0};
    for (const auto& [matrix, columns] : blocks_) {
      for (Packing::Segment segment : matrix->packing(outputs).segments) {
        segment.columns = {columns.begin + segment.columns.begin,
                           columns.begin + segment.columns.end};
        segment.offset += whole.size;
        whole.segments.push_back(segment);
      }
      whole.size += matrix->packed_size(outputs);
    }
    return whole;
  }

  Index packed_size(Index outputs) const override { return packing(outputs).size; }

  Index block_rows(Index outputs) const override {
    Index fitting = std::numeric_limits<Index>::max();
    for (const Block& block : blocks_)
      fitting = std::min(fitting, block.matrix->block_rows(outputs));
    return std::max(fitting, shortest_run());
  }

  Index shortest_run() const override {
    Index run = 1;
    for (const Block& block : blocks_) run = std::max(run, block.matrix->shortest_run());
    return run;
  }

  void add_scores(Index first, const double* coefficients, ScoreBlock scores, bool squared,
                  Buffer<double>& scratch) const override {
    for (const Block& block : blocks_) {
      block.matrix->add_scores(first, coefficients, scores, squared, scratch);
      coefficients += block.matrix->packed_size(scores.outputs);
    }
  }

  void add_gradient(Index first, ScoreBlock residuals, double* gradient, bool squared,
                    Buffer<double>& scratch) const override {
    for (const Block& block : blocks_) {
      block.matrix->add_gradient(first, residuals, gradient, squared, scratch);
      gradient += block.matrix->packed_size(residuals.outputs);
    }
  }

  Moments moments(const double* weights, ThreadPool& pool) const override {
    // A factor's are found on one thread, and any other block shares its own among all.
    std::vector<Moments> own(blocks_.size());
    const auto measure = [&](Index b, bool factors) {
      if ((blocks_[b].matrix->shape.factors > 0) == factors)
        own[b] = blocks_[b].matrix->moments(weights, pool);
    };
    const Index parts = count_parts(double(shape.factors * shape.rows), 2e5, std::ssize(own));
    pool.run(parts, [&](Index number) {
      for (Index b = number; b < std::ssize(own); b += parts) measure(b, true);
    });
    Moments whole;
    for (Index b = 0; b < std::ssize(own); ++b) {
      measure(b, false);
      whole.append(std::exchange(own[b], Moments()));
    }
    return whole;
  }

  bool can_read_rows() const override {
    return std::ranges::all_of(blocks_,
                               [](const Block& block) { return block.matrix->can_read_rows(); });
  }

  Index read_row(Index row, Index upcoming, Index* columns, double* values) const override {
    Index count = 0;
    for (const Block& block : blocks_) {
      const Index added = block.matrix->read_row(row, upcoming, columns + count, values + count);
      for (const Index end = count + added; count < end; ++count)
        columns[count] += block.columns.begin;
    }
    return count;
  }

  void gather(Selection rows, Selection columns, Lines<double> out) const override {
    Buffer<double> buffer;
    for (const Share& share : split(columns)) {
      const Index count = std::ssize(rows), width = std::ssize(share.columns);
      const Lines<double> own{buffer.reserve(count * width), count, width, width};
      share.matrix->gather(rows, share.columns, own);
      for (Index i = 0; i < count; ++i) {
        for (Index a = 0; a < width; ++a) out[i][share.places[a]] = own[i][a];
      }
    }
  }

  Compressed compress(Selection rows, Selection columns, bool by_row) const override {
    const std::vector<Share> shares = split(columns);
    std::vector<Compressed> pieces;
    for (const Share& share : shares)
      pieces.push_back(share.matrix->compress(rows, share.columns, by_row));
    if (by_row) return interleaved(shares, pieces, std::ssize(rows));
    return compress_entries(std::ssize(rows), std::ssize(columns), false, [&](auto emit) {
      for (std::size_t s = 0; s < shares.size(); ++s) {
        const auto& [starts, indices, values] = pieces[s];
        for (Index line = 0; line + 1 < std::ssize(starts); ++line) {
          for (Index at = starts[line]; at < starts[line + 1]; ++at)
            emit(indices[at], shares[s].places[line], values[at]);
        }
      }
    });
  }

  bool is_dense(Index column) const override {
    const Block& block = blocks_[block_of(column)];
    return block.matrix->is_dense(column - block.columns.begin);
  }

  const double* whole_column(Index column) const override {
    const Block& block = blocks_[block_of(column)];
    return block.matrix->whole_column(column - block.columns.begin);
  }

 private:
  struct Block {
    std::shared_ptr<const DesignMatrix> matrix;
    Range columns;
  };

  // One block's part of a selection: its own numbers for the columns, and their places in it.
  struct Share {
    const DesignMatrix* matrix;
    Indices columns, places;
  };

  // Each row's entries from every share in turn.
  static Compressed interleaved(const std::vector<Share>& shares,
                                const std::vector<Compressed>& pieces, Index rows) {
    Index total = 0;
    for (const Compressed& own : pieces) total += std::ssize(own.values);
    Compressed out{std::vector<std::int64_t>(rows + 1), std::vector<std::int32_t>(total),
                   std::vector<double>(total)};
    for (Index row = 0, count = 0; row < rows; out.starts[++row] = count) {
      for (std::size_t s = 0; s < shares.size(); ++s) {
        const auto& [starts, indices, values] = pieces[s];
        for (Index at = starts[row], end = starts[row + 1]; at < end; ++at, ++count) {
          out.indices[count] = std::int32_t(shares[s].places[indices[at]]);
          out.values[count] = values[at];
        }
      }
    }
    return out;
  }

  Index block_of(Index column) const {
    const auto ends_before = [=](const Block& block) { return block.columns.end <= column; };
    return std::ranges::partition_point(blocks_, ends_before) - blocks_.begin();
  }

  std::vector<Share> split(Selection columns) const {
    std::vector<Share> shares;
    for (const Block& block : blocks_) shares.push_back({block.matrix.get(), {}, {}});
    for (Index place = 0; place < std::ssize(columns); ++place) {
      const Index b = block_of(columns[place]);
      shares[b].columns.push_back(columns[place] - blocks_[b].columns.begin);
      shares[b].places.push_back(place);
    }
    std::erase_if(shares, [](const Share& share) { return share.columns.empty(); });
    return shares;
  }

  std::vector<Block> blocks_;
};

}  // namespace

std::shared_ptr<const DesignMatrix> join_columns(
    std::vector<std::shared_ptr<const DesignMatrix>> blocks) {
  if (blocks.empty()) throw std::invalid_argument("a design matrix needs a block of columns");
  if (blocks.size() == 1) return blocks[0];
  Shape whole{blocks[0]->shape.rows, 0, 0, 0};
  for (const auto& block : blocks) {
    if (block->shape.rows != whole.rows)
      throw std::invalid_argument("blocks of columns must have the same rows");
    whole.columns += block->shape.columns;
    whole.stored += block->shape.stored;
    whole.factors += block->shape.factors;
    whole.dense_columns += block->shape.dense_columns;
  }
  return std::make_shared<ColumnBlocks>(whole, std::move(blocks));
}

}  // namespace fastlogit
