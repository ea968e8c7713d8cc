#include "solvers/flat/flat_directions.hpp"

#include "linalg/refined_cholesky.hpp"
#include "objective/null_space.hpp"
#include "policy/steps.hpp"
#include "solvers/curvature_floor.hpp"
#include "solvers/flat/penalised_least_squares.hpp"

namespace fastlogit {
namespace {

// A bound on the rounding error of a score, as a share of its terms.
constexpr double kTermError = 4e-15;
// The ridge holds a step back if it costs this share of the step's gain.
constexpr double kHoldingShare = 1e-3;
// Under a penalty, a step that gains less than this share of the tolerance is left untaken.
constexpr double kSuspectShare = 1e-6;
// The share of the objective that is given up, rather than chase it among rounding errors.
constexpr double kLastGain = 1e-8;
constexpr Index kMostFruitlessSteps = 4;
// An entry errs by a few units in its last place. That is this share of the twelfth digit, at which
// the factor counts columns as equal.
constexpr double kEntryErrorShare = 1e-3;

// The Hessian of the loss and the L2 term on some coordinates, with the free ones first: as a
// matrix, and by products that keep more digits.
class Curvatures {
 public:
  Curvatures(const Problem& problem, const Penalty& penalty, const Point& point,
             const Indices& rising)
      : point_(point), order_(all_indices(std::ssize(rising))) {
    matrix = std::move(point.hessian->compute({.blocks = {rising}})[0]);
    added_ = penalty.l2(rising);
    for (Index a = 0; a < added_.size(); ++a) {
      const Index at = rising[a];
      const double theta = point.theta[at], gradient = point.gradient[at];
      const double slope =
          penalty.smooth() ? std::abs(gradient) : penalty.violation(at, theta, gradient);
      const double lacking = curvature_floor(slope, theta, problem.max_abs(at)) - matrix(a, a);
      floored = floored || lacking > added_[a];
      added_[a] = std::max(added_[a], lacking);
      if (!(matrix(a, a) + added_[a] > kTiny)) added_[a] = 1;
    }
    matrix.diagonal() += added_;
    // No step needs to follow these parts of the null space, and curvature saves a product each.
    for (Indices& group : NullSpace(problem).groups_within(rising)) {
      const bool intercepts = problem.layout.column_of(rising[group[0]]) == problem.layout.columns;
      if (!penalty.smooth() && !intercepts) continue;
      const double curvature = matrix.diagonal()(group).minCoeff() / double(group.size());
      matrix(group, group).array() += curvature;
      for (Index& a : group) a = rising[a];
      anchors_.emplace_back(std::move(group), curvature);
    }

    // The factor is refined from its first flat coordinate on, and a firm penalty rules that out.
    std::ranges::stable_partition(
        order_, [&](Index a) { return penalty.l2[rising[a]] > kRegularPivot * matrix(a, a); });
    std::ranges::stable_partition(order_, [&](Index a) {
      return penalty.smooth() || !penalty.pins(rising[a], point.theta[rising[a]]);
    });
    matrix = matrix(order_, order_).eval();
    added_ = added_(order_).eval();
    for (const Index a : order_) coordinates.push_back(rising[a]);
  }

  Matrix times(const Matrix& vectors) const {
    Matrix whole = Matrix::Zero(point_.theta.size(), vectors.cols());
    whole(coordinates, Eigen::all) = vectors;
    Matrix products = point_.hessian->times_each(whole);
    for (const auto& [group, curvature] : anchors_)
      products(group, Eigen::all).rowwise() += curvature * whole(group, Eigen::all).colwise().sum();
    return products(coordinates, Eigen::all) + added_.asDiagonal() * vectors;
  }

  Indices coordinates;
  Matrix matrix;
  bool floored = false;

 private:
  const Point& point_;
  Indices order_;
  Vector added_;  // to the diagonal
  std::vector<std::pair<Indices, double>> anchors_;
};

// The rounding error in the slope along a step, from columns that sit at their centre c_j in every
// row with curvature, as when gaps hold the mean and the other rows are separated. A
// prediction does not centre them, so their terms have the size c_j sqrt(H_00), however small H_jj
// is. So do the core's, unless it reads them shifted.
double centring_error(const Problem& problem, const Curvatures& curvatures, const Vector& step) {
  constexpr double kAtCentre = 1e-4;  // H_jj over H_00, which is about 1 for a standardised column
  const ParameterLayout layout = problem.layout;
  const Indices& chosen = curvatures.coordinates;
  const Vector diagonal = curvatures.matrix.diagonal();
  Vector of_intercepts = Vector::Zero(layout.outputs);
  for (Index a = 0; a < step.size(); ++a) {
    if (layout.column_of(chosen[a]) == layout.columns)
      of_intercepts[layout.output_of(chosen[a])] = diagonal[a];
  }
  double squares = 0;
  for (Index a = 0; a < step.size(); ++a) {
    const Index column = layout.column_of(chosen[a]);
    const Scaling& scaling = problem.scaling;
    const double centre = scaling.distance.size() ? scaling.distance[column]
                                                  : scaling.centre[column] * scaling.scale[column];
    const double of_intercept = of_intercepts[layout.output_of(chosen[a])];
    if (diagonal[a] < kAtCentre * of_intercept)
      squares += std::pow(step[a] * centre, 2) * of_intercept;
  }
  return kTermError * std::sqrt(squares);
}

}  // namespace

void FlatDirections::begin(const Objective& objective, const Point& point) {
  // A path's next point has the same flat directions.
  refining_ = refining_ && search_.whole && point.evaluated();
  failed_ = false;
  on_hold_.reset();
  doubtful_steps_ = searched_at_ = fruitless_steps_ = 0;
  usual_->begin(objective, point);
}

std::optional<CurvatureRequest> FlatDirections::expected() const {
  if (!refining_) return usual_->expected();
  // A step that was cut short is mostly followed by another, and a Hessian at its end is wasted.
  if (was_cut_) return std::nullopt;
  return CurvatureRequest{.blocks = {search_.coordinates}};
}

bool FlatDirections::propose_refined(const Indices& coordinates, const Penalty& penalty,
                                     const Point& point, double enough, bool early,
                                     Proposal& out) const {
  const Problem& problem = loss_.problem;
  const Curvatures curvatures(problem, penalty, point, coordinates);
  const Indices& chosen = curvatures.coordinates;
  const Vector start = point.theta(chosen), gradient = point.gradient(chosen);
  const Penalty own = penalty.smooth() ? Penalty() : penalty.on(chosen);
  RefinedCholesky factor(curvatures.matrix, problem.pool);
  const auto solve = [&] {
    return penalised_least_squares(factor.lower(), factor.whiten(gradient), start, own,
                                   problem.pool);
  };
  LeastSquaresStep solved = solve();
  // Exact twins and one-hot blocks are singular too, but they have no slope and need no products.
  const double unrefined = solved.decrease;
  const bool held_back = factor.ridge_cost(solved.step) > kHoldingShare * unrefined;
  bool is_noise = false;
  if ((held_back || !early) && factor.hidden_gain(solved.step) > enough) {
    Vector coarseness = Vector::Ones(start.size());
    // A fit that has stalled along a direction shows that it is more than the entries' rounding.
    if (problem.scaling.distance.size() && !(search_.unpenalised && has_stalled())) {
      for (Index a = 0; a < start.size(); ++a)
        coarseness[a] +=
            kEntryErrorShare * problem.scaling.distance[problem.layout.column_of(chosen[a])];
    }
    factor.refine([&](const Matrix& vectors) { return curvatures.times(vectors); }, coarseness);
    LeastSquaresStep refined = solve();
    is_noise = search_.unpenalised &&
               2 * refined.decrease < centring_error(problem, curvatures, refined.step);
    if (!is_noise) solved = std::move(refined);
  }

  out = {.direction = Vector::Zero(point.theta.size())};
  out.direction(chosen) = solved.step;
  if (penalty.smooth()) NullSpace(problem).remove_from(out.direction);
  out.slope = gradient.dot(solved.step) + own.l1_change(start, start + solved.step);
  out.gap = out.decrease = solved.decrease;
  out.length = std::min(1.0, point.value / out.decrease);
  out.exact = !curvatures.floored;
  out.ill_conditioned = true;
  // Each term of a score errs by a share e of its size, and a row's residual is about the root of
  // its curvature. So the objective errs by about e sqrt(sum_j theta_j^2 H_jj).
  out.cancellation = kTermError * std::sqrt(start.cwiseAbs2().dot(curvatures.matrix.diagonal()));
  // Once only such errors are left, any step would follow them, and cost the coefficients digits.
  if (is_noise && unrefined < kLastGain * point.value) {
    out.slope = 0;
    return true;
  }
  // Separated rows leave flat directions too, with nothing to gain and no end. Where there can be
  // none, a small gain may only mean that an extreme row is in the way.
  return factor.found_flat() && (search_.unpenalised ? solved.decrease - unrefined > enough
                                                     : solved.decrease > kSuspectShare * enough);
}

// At zero no row is saturated, so only the columns can make a direction flat.
bool FlatDirections::are_columns_flat(const Penalty& penalty, double enough) {
  if (!columns_are_flat_) {
    const Objective objective{loss_, penalty};
    const Vector zeros = Vector::Zero(loss_.problem.layout.size());
    Point origin;
    objective.step(zeros, zeros, 0, origin.theta);  // which keeps it within the bounds
    objective.evaluate(origin, CurvatureRequest{.blocks = {search_.coordinates}});
    Proposal unused;
    columns_are_flat_ =
        propose_refined(search_.coordinates, penalty, origin, enough, false, unused);
  }
  return *columns_are_flat_;
}

void FlatDirections::choose_search(const Penalty& penalty, const Point& point, double enough,
                                   bool singular) {
  search_ = choose_flat_search(loss_, penalty, point, singular);
  if (!search_.unpenalised || search_.coordinates.empty()) return;
  if (!on_hold_.has_value()) on_hold_ = !are_columns_flat(penalty, enough);
  if (*on_hold_) search_ = {};
}

// Each huge row that is saturated is a wall, which cuts one step short. The weak coordinates alone
// get past those at a fraction of the cost. Such a step never ends the fit, as its gain is notable.
bool FlatDirections::propose_on_weak(const Penalty& penalty, const Point& point, double enough,
                                     Proposal& out) const {
  constexpr double kLeastShare = 0.1;  // of what the last step on all coordinates promised
  constexpr double kLeastGain = 1e-5;  // of the objective
  if (!refining_ || !was_cut_ || search_.weak.empty()) return false;
  propose_refined(search_.weak, penalty, point, enough, false, out);
  return out.decrease > std::max(kLeastShare * whole_decrease_, kLeastGain * point.value);
}

void FlatDirections::hand_back(const Penalty& penalty, const Point& point) {
  refining_ = false;
  usual_->begin({loss_, penalty}, point);
}

void FlatDirections::propose(const Penalty& penalty, const Point& point, double enough,
                             Proposal& out) {
  const bool recovering = std::exchange(search_now_, false), early = !refining_ && !recovering;
  enough_ = enough;
  if (!early || is_flat_search_due(doubtful_steps_, searched_at_, met_small_pivot_)) {
    if (early && has_stalled()) on_hold_ = false;
    searched_at_ = doubtful_steps_;
    choose_search(penalty, point, enough, refining_ || met_small_pivot_);
    if (!search_.coordinates.empty()) {
      if (propose_on_weak(penalty, point, enough, out)) return;
      Proposal refined;
      refining_ =
          propose_refined(search_.coordinates, penalty, point, enough, early, refined) || refining_;
      whole_decrease_ = refined.decrease;
      if (refining_) return void(out = std::move(refined));
    } else if (refining_) {
      hand_back(penalty, point);
    }
  }
  // If no flat direction explains the usual method's failure, there is no step left to try.
  if (recovering) return void(out.slope = 0);
  out.cancellation = 0;
  usual_->record = record;
  usual_->propose(penalty, point, enough, out);
  met_small_pivot_ = out.pivot && *out.pivot < kRegularPivot;
  flat_ruled_out_ = out.certified || (out.pivot && *out.pivot >= kSafePivot && !out.partial);
}

void FlatDirections::before_step(const Point& point, const Proposal& proposal) {
  if (!refining_) usual_->before_step(point, proposal);
}

void FlatDirections::after_step(const Penalty& penalty, const Point& from, const Point& to,
                                double length) {
  stepped_ = refining_;
  was_cut_ = length < 1;
  if (!refining_) {
    doubtful_steps_ += !flat_ruled_out_;
    return usual_->after_step(penalty, from, to, length);
  }
  // Beside separated rows, rounding errors can promise a gain for ever, and no step brings it.
  const bool fruitless = from.value - to.value <= std::max(enough_, loss_.noise() * from.value);
  fruitless_steps_ = fruitless ? fruitless_steps_ + 1 : 0;
  if (!search_.unpenalised || fruitless_steps_ < kMostFruitlessSteps) return;
  on_hold_ = true;
  fruitless_steps_ = 0;
  hand_back(penalty, to);
}

bool FlatDirections::confirm(const Penalty& penalty, const Point& point, double enough) {
  if (refining_) {
    if (search_.whole || !stepped_) return true;
    stepped_ = false;
    hand_back(penalty, point);
    return false;
  }
  usual_->record = record;
  if (!usual_->confirm(penalty, point, enough)) return false;
  if (flat_ruled_out_) return true;
  choose_search(penalty, point, enough, met_small_pivot_);
  if (search_.coordinates.empty()) return true;
  Proposal refined;
  refining_ = propose_refined(search_.coordinates, penalty, point, enough, false, refined) ||
              refined.gap > kForesight * enough;
  return !refining_;
}

bool FlatDirections::recover() {
  if (refining_) return false;
  if (usual_->recover()) return true;
  // Rounding errors along a flat direction can spoil every step of the usual method.
  if (flat_ruled_out_ || on_hold_ == true || std::exchange(failed_, true)) return false;
  return search_now_ = true;
}

}  // namespace fastlogit
