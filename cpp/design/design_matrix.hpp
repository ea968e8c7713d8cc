// A view of the caller's X. The objective reads it a block of rows at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "design/moments.hpp"
#include "design/row_blocks.hpp"
#include "design/shape.hpp"
#include "linalg/products.hpp"
#include "runtime/thread_pool.hpp"

namespace fastlogit {

using Indices = std::vector<Index>;
using Selection = std::span<const Index>;  // of rows or columns, without repeats

Indices indices_in(Range range);
inline Indices all_indices(Index count) { return indices_in({0, count}); }

// Non-zeros by row or by column, in memory of our own.
struct Compressed {
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> indices;
  std::vector<double> values;
};

class DesignMatrix : public RowBlocks {
 public:
  explicit DesignMatrix(Shape shape) : shape(shape) {}

  const Shape shape;

  // That of the packing, without making one.
  virtual Index packed_size(Index outputs) const = 0;
  virtual bool is_dense(Index /*column*/) const { return shape.dense(); }
  // The fewest rows that make a block worth reading. No more than block_rows.
  virtual Index shortest_run() const = 0;
  virtual bool can_quantize() const { return false; }
  // A copy of (x - centre) * factor in 16-bit integers, if it can make one.
  virtual std::unique_ptr<RowBlocks> quantized(const double* /*centre*/, const double* /*factor*/,
                                               ThreadPool&) const {
    return nullptr;
  }

  virtual Moments moments(const double* weights, ThreadPool& pool) const = 0;

  // Whether `read_row` works, which it does not for CSC.
  virtual bool can_read_rows() const { return true; }
  // Writes a row's non-zeros and returns their number, while `upcoming` is fetched. It needs room
  // for every column.
  virtual Index read_row(Index row, Index upcoming, Index* columns, double* values) const = 0;

  // Whether it can append rows, with their columns in order.
  virtual bool can_append_rows() const { return false; }
  virtual void append_rows(Range, Compressed& /*nonzeros*/) const {}

  // Copies of part of the matrix, numbered by position in the selections.
  virtual void gather(Selection rows, Selection columns, Lines<double> out) const;
  virtual Compressed compress(Selection rows, Selection columns, bool by_row) const = 0;
  // Each line of `out` gets a whole column.
  void copy_columns(Selection columns, Lines<double> out, ThreadPool& pool) const;
  // The column in place, if it is a plain run of doubles.
  virtual const double* whole_column(Index) const { return nullptr; }

 protected:
  // Adds the weighted deviations from `origin` and their squares to `sums`, and widens its range.
  using AddDeviations = std::function<void(Range rows, const double* origin, Moments& sums)>;
  // Merges the moments of parts of the rows, each of which holds this many entries for a column.
  Moments moments_by_parts(const double* weights, double entries_per_column, ThreadPool& pool,
                           const AddDeviations& add_deviations) const;
};

// `stride` is the distance between rows if row-major, else between columns. `shift` is empty, or
// is subtracted from each row as it is read.
template <class T>
std::shared_ptr<const DesignMatrix> view_dense(const T* data, Index rows, Index columns,
                                               Index stride, bool row_major,
                                               std::vector<double> shift = {});

template <class T, class I>
struct SparseArrays {
  std::span<const T> values;
  std::span<const I> indices, starts;
  Index rows, columns;
  bool by_row;
};

enum class IndexOrder { sorted, unsorted, duplicated };

// Throws std::invalid_argument if the structure is corrupt.
template <class T, class I>
IndexOrder check_structure(const SparseArrays<T, I>& arrays);

// The arrays must have passed check_structure without duplicates, and be sorted if by column.
template <class T, class I>
std::shared_ptr<const DesignMatrix> view_sparse(const SparseArrays<T, I>& arrays);

std::shared_ptr<const DesignMatrix> own_sparse_rows(Compressed rows, Index columns);

// The blocks side by side. Throws std::invalid_argument unless they have the same number of rows.
std::shared_ptr<const DesignMatrix> join_columns(
    std::vector<std::shared_ptr<const DesignMatrix>> blocks);

}  // namespace fastlogit
