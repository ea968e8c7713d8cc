#pragma once

#include "objective/row_loss.hpp"
#include "policy/l1.hpp"
#include "solvers/path.hpp"
#include "solvers/quantized_copy.hpp"

namespace fastlogit {

// Solves a path of sparse models of wide dense data on a contiguous copy of the likeliest columns.
// X itself is read only for the KKT check of every column, which each result must pass.
//
// Returns how many strengths it finished. It stops early, leaving `theta` where it got to, once too
// many columns are needed for the copy to pay.
Index solve_screened(RowLoss& whole, QuantizedCopy& quantized, ScreeningSizes sizes,
                     const Options& options, const Path& path, Vector& theta);

}  // namespace fastlogit
