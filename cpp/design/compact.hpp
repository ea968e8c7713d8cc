// Copies of X that a pass reads faster than X itself, where its values allow one.
#pragma once

#include "design/design_matrix.hpp"

namespace fastlogit {

// What a few scattered rows show of a matrix that can be read by rows.
struct RowSample {
  RowSample(const DesignMatrix& x, Index wanted);

  double entries;  // non-zeros in a row
  double coded;    // those that lie in runs of one-hot columns
  Index blocks;    // that a compact copy would have
};

// Runs of one-hot columns become codes, full columns dense, and the rest sparse. With more than
// `most_blocks` of those, all of it is sparse. Null if X has more than `most_entries` non-zeros,
// which must be under 2^31.
std::shared_ptr<const DesignMatrix> compact(const DesignMatrix& x, Index most_entries,
                                            Index most_blocks, ThreadPool& pool);

}  // namespace fastlogit
