#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fastlogit {

// Only `cd` takes a penalty that is not smooth. `automatic` is `newton` or `lbfgs`.
enum class Algorithm { automatic, lbfgs, newton, cd, gd };
enum class PreconditionerKind { diagonal, common_columns, output_blocks, full };
enum class L1ModelKind { gram, columns, secant };

// Choices that tests and benchmarks force on a fit, wherever the data allows them. The policy makes
// those that are left empty. None changes the optimum.
struct Strategy {
  std::optional<PreconditionerKind> preconditioner;
  std::optional<L1ModelKind> l1_model;

  using Shortcut = std::optional<bool>;
  Shortcut compact;            // copy X's non-zeros, with one-hot columns as codes
  Shortcut merge_rows;         // turn equal rows into weights
  Shortcut warm_up;            // start from a rough fit to a subsample
  Shortcut dual_start;         // start with epochs of dual coordinate ascent
  Shortcut quantize;           // take the first steps on a 16-bit copy of X
  Shortcut screen;             // solve on a copy of the likeliest columns
  Shortcut extrapolate;        // start each point of a path from the last two
  Shortcut sample_hessians;    // build Hessians from a sample of rows
  Shortcut float32_hessians;   // build Hessians in float32 until a pivot is too small
  Shortcut sample_steps;       // set the length of early steps from a sample of rows
  Shortcut lengthen_steps;     // take more than Newton's step from a flat start
  Shortcut foresee_last_step;  // stop a pass early, counting on what the last step should gain
  Shortcut conjugate_pairs;    // make each L-BFGS pair conjugate to the one before
  Shortcut short_history;      // keep few L-BFGS pairs, in float32
  Shortcut probe_correlation;  // choose the first preconditioner by a few columns' Hessian
  Shortcut share_first_block;  // let one output's first Hessian block stand for all
  Shortcut keep_diagonal;      // go on with the warm-up's diagonal
  Shortcut damp_diagonal;      // believe only a part of the diagonal on wide data
  // Take Newton's steps by conjugate gradients. Off, they still confirm a gap or rescue a stall.
  Shortcut hessian_products;
  Shortcut active_set;         // keep bounds with L-BFGS, where there is no L1 term
  Shortcut secant_start;       // try the secant model before an exact one
  Shortcut whole_working_set;  // put every coordinate in the working set
  Shortcut update_gram;        // give the Gram matrix BFGS updates between builds
  Shortcut quantize_columns;   // sweep dense columns in 16 bits
  Shortcut focus_sweeps;       // sweep again the coordinates that gained most

  // Sets the member of this name, to one of its choices. Throws std::invalid_argument otherwise.
  void force(std::string_view name, std::string_view value);

  struct Choice {
    std::string name;
    std::vector<std::string> values;
  };
  static std::vector<Choice> choices();
};

}  // namespace fastlogit
