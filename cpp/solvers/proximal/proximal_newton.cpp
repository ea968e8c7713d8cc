// Proximal Newton (Yuan, Ho and Lin 2012): each direction minimises a quadratic model plus the L1
// term on a working set, by coordinate descent.
#include <optional>
#include <unordered_map>

#include "linalg/cholesky.hpp"
#include "linalg/conjugate_gradients.hpp"
#include "policy/cost_model.hpp"
#include "policy/hessian_schedule.hpp"
#include "solvers/method.hpp"
#include "solvers/proximal/column_model.hpp"
#include "solvers/proximal/coordinate_descent.hpp"
#include "solvers/proximal/working_set.hpp"

namespace fastlogit {
namespace {

constexpr Index kManySteps = 12;  // Newton's method seldom needs more

// Tall sparse data whose columns are all rare, so that they hardly overlap. A pass costs less than
// a sweep of its columns, and a diagonal with secant updates needs few.
bool suits_secants(Loss& loss) {
  constexpr double kRareMaxAbs = 10;  // that of a flag in one row of a hundred
  const auto max_abs = loss.scaling.max_abs.head(loss.shape.columns).array();
  return loss.in_memory() && loss.shape.sparse() && loss.shape.rows >= 4 * loss.size() &&
         (max_abs == 0 || max_abs > kRareMaxAbs).all();
}

class ProximalNewton final : public Method {
 public:
  ProximalNewton(const Objective& objective, bool thorough)
      : objective_(objective),
        loss_(objective.loss),
        schedule_(loss_, thorough ? HessianSchedule::Rows::all : HessianSchedule::Rows::sampled),
        // A change of working set costs a Hessian, and on a stream a pass as well.
        takes_everything_(loss_.size() <= (loss_.in_memory() ? 128 : 1024)) {
    if (takes_everything_) working_ = live_coordinates();
  }

  void begin(const Point& point) override {
    decreases_.clear();
    schedule_.restart();
    if (model_ && point.gradient.size() > 0) return;
    use_secant_model_ = !takes_everything_ && suits_secants(loss_);
    pairs_.clear();
    if (!takes_everything_) working_.clear();
    if (working_.empty()) return;
    schedule_.choose({working_});
    schedule_.announce();
  }

  void propose(const Point& point, double enough, Proposal& out) override {
    use_secant_model_ = use_secant_model_ && secant_makes_progress(enough);
    const bool complete = takes_everything_ || choose_working_set(point);
    out.direction.setZero(loss_.size());
    out.slope = out.decrease = out.gap = 0;
    if (working_.empty()) return;
    update_model(point);

    Subproblem problem{
        point.theta(working_), point.gradient(working_), {}, objective_.penalty.on(working_)};
    problem.extra = problem.penalty.l2;
    if (loss_.outputs > 1 && kind_ != Kind::secant)
      problem.classes = whole_columns(problem.penalty);
    bool floored = false;
    for (Index a = 0; a < problem.start.size(); ++a) {
      const double slope = problem.penalty.violation(a, problem.start[a], problem.gradient[a]);
      const double floor = curvature_floor(slope, problem.start[a],
                                           loss_.scaling.max_abs[working_[a] % loss_.width()]);
      floored = floored || floor > model_->diagonal[a] + problem.extra[a];
      problem.extra[a] = std::max(
          {problem.extra[a], floor - model_->diagonal[a], kLeastCurvature * model_->diagonal[a]});
      if (!(problem.extra[a] + model_->diagonal[a] > 1e-290)) problem.extra[a] = 1;
    }

    // Sweeps of a Gram matrix are cheap beside a pass, and sweeps of columns are not.
    // The end of a long fit is thorough, as flat directions may be what made it long.
    const bool doubtful = recent_steps() > 0 && decreases_.back() < 10 * enough;
    const double share = !complete ? 0.1 : kind_ == Kind::columns && !doubtful ? 0.03 : 1e-3;
    const double decisive = !complete ? 0 : kind_ == Kind::gram ? kForesight * enough : 4 * enough;
    const bool slow = kind_ == Kind::gram && std::ssize(decreases_) >= kManySteps;
    Vector x;
    out.decrease = coordinate_descent(*model_, problem, {share, decisive, slow}, loss_.pool, x);
    schedule_.charge(inner_cost_ = std::exchange(model_->work, 0));
    out.direction(working_) = x - problem.start;
    out.slope =
        problem.gradient.dot(x - problem.start) + problem.penalty.l1_change(problem.start, x);
    out.gap = complete ? gap_for(out.decrease) : kInfinity;
    out.ill_conditioned = kind_ != Kind::gram || gram().smallest_pivot < kSmallPivot;
    out.exact = kind_ == Kind::gram && schedule_.exact() && !floored;
    out.trust = kind_ == Kind::columns ? Trust::always : Trust::if_tested;
  }

  void before_step(const Point& point, const Proposal& proposal) override {
    decreases_.push_back(proposal.decrease);
    informative_ = proposal.decrease > 1e-20 * point.value;
    if (!schedule_.exact() && schedule_.overspent(exact_cost())) make_exact(true);
    if (kind_ != Kind::columns) schedule_.before_step(point, proposal.decrease, inner_cost_);
    // Rounding errors would pass for curvature along the flat directions.
    if (kind_ == Kind::gram && gram().smallest_pivot < kSmallPivot) schedule_.raise_precision();
  }

  void after_step(const Point& from, const Point& to, double length) override {
    if (kind_ == Kind::columns) return;
    schedule_.after_step(to, length);
    if (!informative_ || (kind_ == Kind::gram && (schedule_.due() || schedule_.exact()))) return;
    Vector step = to.theta - from.theta;
    Vector change = to.gradient - from.gradient - objective_.penalty.l2.cwiseProduct(step);
    if (kind_ == Kind::gram) return gram().learn(step(working_), change(working_));
    if (step.dot(change) > 0) pairs_.push_back({std::move(step), std::move(change)});
    if (pairs_.size() > 10) pairs_.pop_front();
  }

  bool confirm(const Point& point, double enough) override {
    if (std::exchange(use_secant_model_, false)) return false;
    if (working_.empty()) return true;
    if (kind_ == Kind::gram) {
      const bool regular = gram().smallest_pivot >= kSmallPivot || schedule_.precise();
      if (schedule_.exact() || (record.predictable() && regular))
        return !schedule_.renew_if_moved(point, objective_.penalty);
    } else if (kind_ == Kind::columns && record.predictable()) {
      return true;
    } else if (exact_cost() > schedule_.spent()) {
      return kind_ == Kind::columns || confirm_by_products(point, enough);
    }
    make_exact(false);
    return false;
  }

  bool recover() override {
    if (std::exchange(use_secant_model_, false)) return true;
    const bool had_pairs = !std::exchange(pairs_, {}).empty();
    if (kind_ != Kind::columns && (schedule_.improve() || had_pairs)) return true;
    if (schedule_.exact() || !std::isfinite(exact_cost())) return false;
    make_exact(false);
    return true;
  }

 private:
  enum class Kind { gram, columns, secant };

  GramModel& gram() { return static_cast<GramModel&>(*model_); }

  // Of a step on the exact Gram matrix, which takes a few factors.
  double exact_cost() const {
    const Index size = std::ssize(working_);
    return exact_newton_cost(loss_, size) + 2 * factor_cost(double(size));
  }

  void make_exact(bool lasting) {
    use_secant_model_ = false;
    schedule_.make_exact(lasting);
  }

  // By Newton's decrease on the free coordinates. That ignores the kinks ahead, so it may be too
  // large, and there is a limit to the caution that it can ask for.
  bool confirm_by_products(const Point& point, double enough) {
    const Penalty& penalty = objective_.penalty;
    Vector inverse = Vector::Zero(loss_.size()), negative_gradient = inverse;
    for (const Index at : working_) {
      if (penalty.pins(at, point.theta[at]) || !(diagonal_[at] + penalty.l2[at] > 1e-290)) continue;
      inverse[at] = 1 / (diagonal_[at] + penalty.l2[at]);
      negative_gradient[at] = -point.gradient[at] - std::copysign(penalty.l1[at], point.theta[at]);
    }
    ConjugateGradients solver(
        [&](const Vector& v) -> Vector {
          return loss_.hessian_product(v) + penalty.l2.cwiseProduct(v);
        },
        [&](const Vector& v) -> Vector { return inverse.cwiseProduct(v); }, negative_gradient,
        1e-8);
    const double first = solver.remaining(), most = kForesight * enough;
    while (solver.iterate() && solver.products < 100 && solver.gain <= most &&
           solver.remaining() > 1e-2 * first) {
    }
    if (solver.gain <= most || caution_ >= 1e8) return true;
    caution_ *= 100;
    return false;
  }

  double gap_for(double decrease) const {
    if (kind_ == Kind::gram) return decrease;
    if (kind_ == Kind::secant) return caution_ * decrease;
    // The column model is exact, so its step is taken and leaves only what the inner solve did. In
    // a fit that has needed many steps that is more, and what the last few gained must be small
    // too.
    return std::accumulate(decreases_.end() - recent_steps(), decreases_.end(), 0.3 * decrease);
  }
  Index recent_steps() const { return std::max<Index>(std::ssize(decreases_) - kManySteps, 0) / 8; }

  Indices live_coordinates() const {
    Indices live = all_indices(loss_.size());
    std::erase_if(live, [&](Index at) { return loss_.scaling.scale[at % loss_.width()] == 0; });
    return live;
  }

  // Whether the secant model is still worth its steps. An exact model always has the last word.
  bool secant_makes_progress(double enough) {
    const std::size_t steps = decreases_.size();
    const bool done = steps > 0 && decreases_.back() < 10 * enough;
    const bool slow = steps >= 6 && decreases_.back() > 0.1 * decreases_[steps - 5];
    if (done || slow) decreases_.clear();
    return !done && !slow;
  }

  Kind kind_for(Index size) {
    if (schedule_.exact() && size <= kLargestHessian) return Kind::gram;
    if (use_secant_model_) return Kind::secant;
    if (!loss_.in_memory()) return size <= 2048 ? Kind::gram : Kind::secant;
    // A Gram matrix pays when its columns are shorter than the data's, and much shorter if it is
    // large.
    const double length = loss_.shape.density() * double(loss_.shape.rows);
    const bool shorter = length >= double(size) * (size <= 1536 ? 3 : 32);
    // Short sparse rows can make it cheaper than the twenty sweeps, at 2 ns an entry, that it
    // saves.
    const auto cheaper = [&] {
      return loss_.shape.sparse() && schedule_.cost(1, size) < 40 * length * double(size);
    };
    // Slow fits have many flat directions, which a Cholesky factor follows from kink to kink.
    const bool slow = std::ssize(decreases_) >= kManySteps && size <= 1536;
    const bool pays = size <= 128 || slow || (size <= kLargestHessian && (shorter || cheaper()));
    return pays ? Kind::gram : Kind::columns;
  }

  // Returns whether it holds every coordinate that violates the KKT conditions.
  bool choose_working_set(const Point& point) {
    KktCheck check(objective_, point, 0.2);
    if (kind_ == Kind::gram && !schedule_.due() &&
        std::ranges::includes(working_, check.working_set(check.violators()))) {
      return true;
    }
    // The set can double. It starts larger where a pass is dear beside a sweep.
    const Index extra =
        use_secant_model_ ? loss_.size()
                          : std::max(check.free(), loss_.shape.sparse() ? Index(1024) : Index(128));
    working_ = check.working_set(extra);
    // One newcomer would cost a new Gram matrix, so a set that holds most coordinates takes them
    // all.
    if (4 * std::ssize(working_) > 3 * loss_.size() && kind_for(loss_.size()) == Kind::gram)
      working_ = live_coordinates();
    const Kind before = std::exchange(kind_, kind_for(std::ssize(working_)));
    if (kind_ == Kind::gram) schedule_.choose({working_});
    if (kind_ == Kind::secant && (before != kind_ || (use_secant_model_ && decreases_.empty())))
      schedule_.choose({});
    return check.violators() <= extra;
  }

  void update_model(const Point& point) {
    if (kind_ == Kind::columns) {
      if (!columns_) columns_.emplace(*loss_.in_memory());
      model_.reset();
      columns_->require(working_);
      model_ = loss_.outputs == 1 ? binomial_columns(*loss_.in_memory(), *columns_, working_)
                                  : multinomial_columns(*loss_.in_memory(), *columns_, working_);
    } else if (kind_ == Kind::secant) {
      if (schedule_.due()) diagonal_ = schedule_.build(point)[0].col(0).cwiseMax(0);
      model_ = secant_model(diagonal_, pairs_, working_);
    } else if (schedule_.due()) {
      model_.reset();
      Matrix hessian = std::move(schedule_.build(point)[0]);
      anchor_intercepts(hessian);
      model_ = std::make_unique<GramModel>(std::move(hessian));
    }
  }

  std::vector<Indices> whole_columns(const Penalty& penalty) const {
    std::unordered_map<Index, Indices> by_column;
    std::vector<Indices> whole;
    for (Index a = 0; a < std::ssize(working_); ++a) {
      if (penalty.l1[a] == 0 || std::isfinite(penalty.lower[a]) || std::isfinite(penalty.upper[a]))
        continue;
      Indices& own = by_column[working_[a] % loss_.width()];
      own.push_back(a);
      if (std::ssize(own) == loss_.outputs) whole.push_back(std::move(own));
    }
    return whole;
  }

  // Moving all intercepts alike changes nothing. Curvature that way keeps the faces regular.
  void anchor_intercepts(Matrix& hessian) const {
    Indices intercepts;
    for (Index a = 0; a < std::ssize(working_); ++a) {
      if (working_[a] % loss_.width() == loss_.shape.columns) intercepts.push_back(a);
    }
    if (loss_.outputs == 1 || std::ssize(intercepts) < loss_.outputs) return;
    const double added = hessian.diagonal()(intercepts).minCoeff() / double(loss_.outputs);
    hessian(intercepts, intercepts).array() += added;
  }

  const Objective& objective_;
  Loss& loss_;
  HessianSchedule schedule_;
  const bool takes_everything_;
  Indices working_;
  Kind kind_ = Kind::gram;
  std::unique_ptr<Quadratic> model_;
  std::optional<ColumnStore> columns_;
  Vector diagonal_;
  std::deque<SecantPair> pairs_;
  std::vector<double> decreases_;  // under this penalty
  double caution_ = 1e4;           // for the flat directions that the secant model overlooks
  double inner_cost_ = 0;          // of the last proposal
  bool use_secant_model_ = false;  // tries the secant model first
  bool informative_ = true;        // the step is long enough to measure curvature
};

}  // namespace

std::unique_ptr<Method> make_proximal_newton(const Objective& objective, bool thorough) {
  return std::make_unique<ProximalNewton>(objective, thorough);
}

}  // namespace fastlogit
