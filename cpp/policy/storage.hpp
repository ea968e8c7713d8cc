// Whether a fit reads X as it is, or a copy in a form that its values allow.
#pragma once

#include "design/design_matrix.hpp"
#include "policy/strategy.hpp"

namespace fastlogit {

// Each block costs a call for every run of rows.
inline constexpr Index kMostCompactBlocks = 64;

// The most non-zeros for which a compact copy pays, or 0 if it is not worth a try.
Index most_compact_entries(const DesignMatrix& x, const Strategy& forced);

// The most distinct rows for which merging equal ones pays, or 0 if it is not worth a try.
Index most_merged_rows(const DesignMatrix& x, const double* targets, bool long_fit,
                       const Strategy& forced);

}  // namespace fastlogit
