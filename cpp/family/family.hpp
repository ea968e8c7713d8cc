// All that is particular to a loss, as a function of the scores of a block of rows.
#pragma once

#include <memory>

#include "linalg/score_block.hpp"

namespace fastlogit {

struct Outcomes {
  const double* targets = nullptr;  // in the family's own coding
  const double* weights = nullptr;  // null means ones

  Outcomes from(Index row) const { return {targets + row, weights ? weights + row : nullptr}; }
  double weight(Index row) const { return weights ? weights[row] : 1; }
};

// The form of one row's Hessian in its scores. Code that exploits a form switches on this, so a new
// one does not compile until each such place has dealt with it.
enum class RowCurvature {
  scalar,               // there is one score
  diagonal_less_outer,  // diag(c) - c c', where c holds the couplings
};

// A family holds no data. `evaluate` leaves a number for each score, the state, from which the
// other functions find the derivatives at that point without the scores.
class Family {
 public:
  struct Traits {
    Index outputs;  // scores of each row
    Index classes;  // probabilities of each row; the last ones belong to the outputs
    RowCurvature row_curvature;
    bool shift_invariant;  // adding a number to all of a row's scores changes nothing
  };

  explicit Family(Traits traits) : traits(traits) {}
  virtual ~Family() = default;

  const Traits traits;

  // Returns the weighted loss, replaces the scores with its derivatives (the residuals), and fills
  // `state`.
  virtual double evaluate(ScoreBlock scores, Outcomes outcomes, ScoreBlock state) const = 0;
  // Replaces scores with probabilities or their logarithms. The block needs room for all classes.
  virtual void probabilities(ScoreBlock scores, bool logarithm) const = 0;
  // The observed y of an output. Online learning takes the probability less this as the residual.
  virtual double response(double target, Index output) const = 0;

  virtual void residuals(ScoreBlock state, Outcomes outcomes, ScoreBlock out) const = 0;
  // The diagonal of a row's Hessian, and the couplings of its RowCurvature, without the weights.
  // Each maps numbers of a state one by one, so `out` may be `state`.
  virtual void curvatures(const double* state, Index count, double* out) const = 0;
  virtual void couplings(const double* state, Index count, double* out) const = 0;
  // Replaces moves of the scores with the first-order changes that they make in the residuals.
  virtual void apply_curvature(ScoreBlock moves, Outcomes outcomes, ScoreBlock state) const = 0;
  // The part of move'H move that comes from probabilities which these changes would more than
  // halve. Where there is none, a Newton step's residuals are a feasible dual point, and its
  // decrease bounds the gap.
  virtual double vanishing_curvature(ScoreBlock changes, Outcomes outcomes,
                                     ScoreBlock state) const = 0;
};

// Targets are shares in [0, 1].
std::shared_ptr<const Family> binomial_family();
// Targets are class numbers.
std::shared_ptr<const Family> multinomial_family(Index classes);

// That of a classifier with this many rows of coefficients.
inline std::shared_ptr<const Family> classifier_family(Index outputs) {
  return outputs == 1 ? binomial_family() : multinomial_family(outputs);
}

}  // namespace fastlogit
