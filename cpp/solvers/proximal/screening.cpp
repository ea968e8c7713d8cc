#include "solvers/proximal/screening.hpp"

#include "design/quantized.hpp"
#include "objective/row_loss.hpp"
#include "solvers/descent.hpp"
#include "solvers/proximal/working_set.hpp"

namespace fastlogit {
namespace {

constexpr Index kSpareColumns = 384;
constexpr double kLargestShare = 0.25;  // of X, in the copy
// This many gradients cost little more than one, as a pass waits for memory.
constexpr Index kCheckedTogether = 4;

// The problem on some of the columns.
class Narrowed {
 public:
  explicit Narrowed(RowLoss& whole)
      : whole_(whole),
        room_(std::size_t(kLargestShare * double(whole.shape.columns))),
        held_(whole.width()) {}

  Indices coordinates;  // of the whole problem, in the order of this one
  std::unique_ptr<RowLoss> loss;
  std::unique_ptr<Objective> objective;
  std::unique_ptr<Method> method;
  Point point;

  bool holds(Index coordinate) const { return held_[coordinate % whole_.width()]; }

  // Takes the columns of these coordinates, and any that a bound keeps away from zero. Columns stay
  // in the copy until it is full or mostly idle. Returns false if there is no room.
  bool take(Indices wanted, const Vector& theta) {
    for (Index at = 0; at < theta.size(); ++at) {
      if (theta[at] != 0) wanted.push_back(at);
    }
    for (Index& at : wanted) at %= whole_.width();
    std::ranges::sort(wanted);
    wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
    std::erase(wanted, whole_.shape.columns);
    if (wanted.size() > room_) return false;

    const auto is_new = [&](Index column) { return !held_[column]; };
    if (columns_.size() + std::ranges::count_if(wanted, is_new) >
        std::min(room_, wanted.size() * 3 / 2)) {
      columns_.clear();
      held_.assign(held_.size(), false);
    }
    const Index first = std::ssize(columns_), n = whole_.shape.rows, stride = round_up(n, 8);
    std::ranges::copy_if(wanted, std::back_inserter(columns_), is_new);
    for (const Index column : wanted) held_[column] = true;
    held_.back() = true;
    double* const copy = copy_.reserve(Index(room_) * stride);
    const Index count = std::ssize(columns_);
    whole_.x().copy_columns(Selection(columns_).subspan(first),
                            {copy + first * stride, count - first, n, stride}, whole_.pool);

    coordinates.clear();
    for (Index k = 0; k < whole_.outputs; ++k) {
      for (const Index column : columns_) coordinates.push_back(k * whole_.width() + column);
      coordinates.push_back((k + 1) * whole_.width() - 1);
    }
    method.reset();
    loss = whole_.on_columns(columns_, view_dense<double>(copy, n, count, stride, false));
    objective = std::make_unique<Objective>(Objective{*loss, {}});
    method = make_proximal_newton(*objective, false);
    point = {theta(coordinates), {}};
    return true;
  }

  Vector widened(const Vector& theta) const {
    Vector whole = Vector::Zero(whole_.size());
    whole(coordinates) = theta;
    return whole;
  }

 private:
  RowLoss& whole_;
  std::size_t room_;
  Indices columns_;
  std::vector<bool> held_;
  Buffer<double> copy_;
};

// Has the loss read its quantized copy, unless that would leave many columns in doubt. Returns how
// far off a gradient may be, in units of its column's max_abs, if the residuals' sizes add up to
// this.
double quantize_if_safe(RowLoss& whole, double residuals, const Penalty& penalty) {
  const double error = kQuantizedError * residuals;
  const auto doubt = error * whole.scaling.max_abs.array();
  const Index doubtful = (doubt > 0.05 * penalty.l1.head(whole.width()).array()).count();
  whole.read_quantized(doubtful < kSpareColumns / 4);
  return whole.reads_quantized() ? error : 0;
}

}  // namespace

bool suits_screening(Loss& loss) {
  return loss.in_memory() && !loss.shape.sparse() &&
         kLargestShare * double(loss.shape.columns) > 2 * kSpareColumns;
}

Index solve_screened(Loss& loss, const Options& options, const Path& path, Vector& theta) {
  RowLoss& whole = *loss.in_memory();
  Narrowed narrowed(whole);
  Extrapolation extrapolation;
  Objective objective{whole, path[0]};
  Point point{theta, {}};
  double weight = 0;
  for (Index row = 0; row < loss.shape.rows; ++row) weight += whole.weight(row);
  double error =
      quantize_if_safe(whole, weight / 2, objective.penalty);  // this gradient only ranks
  objective.evaluate(point);
  const Index spare = std::max(kSpareColumns, std::min(loss.shape.columns / 20, loss.shape.rows));

  Report unfinished;
  Index done = 0;
  while (done < path.size()) {
    // Ranking columns by the last gradient against the weakest penalty ahead is the strong rule
    // (Tibshirani et al. 2012).
    Index count = std::min(std::max<Index>(kCheckedTogether / loss.outputs, 1), path.size() - done);
    objective.change_penalty(path[done + count - 1], point);
    KktCheck check(objective, point, 1, error);
    Index extra = std::max(check.free(), spare);
    // Along a path, the violators tell well which columns come next.
    if (done > 0) extra = std::clamp(2 * check.violators(), kSpareColumns, extra);
    if (!narrowed.take(check.working_set(extra), point.theta)) break;
    Options inner = options;
    if (check.violators() > extra) {
      count = 1;
      objective.change_penalty(path[done], point);
      // While violators are left out, the next set of columns matters more than accuracy.
      inner.rough = KktCheck(objective, point, 0).violators() > extra;
      if (inner.rough) inner.tolerance = std::max(options.tolerance, 1e-3);
    }

    std::vector<Report> reports(count);
    std::vector<Point> points(count);
    Matrix residuals(loss.shape.rows, count * loss.outputs);
    const Index iterations_before = unfinished.iterations;
    const bool resumed = !unfinished.history.empty();
    reports[0] = std::exchange(unfinished, {});
    Extrapolation ahead = extrapolation;
    for (Index b = 0; b < count; ++b) {
      const double strength = path.strengths[done + b];
      narrowed.objective->change_penalty(path.unit.on(narrowed.coordinates).times(strength),
                                         narrowed.point);
      if (b > 0 || !resumed)
        ahead.improve(*narrowed.objective, strength, narrowed.coordinates, narrowed.point);
      descend(*narrowed.objective, *narrowed.method, inner, false, narrowed.point, reports[b]);
      reports[b].theta = narrowed.widened(reports[b].theta);
      reports[b].passes += std::exchange(narrowed.loss->passes, 0) *
                           double(narrowed.loss->width()) / double(loss.width());
      ahead.remember(strength, reports[b].theta);
      points[b] = {narrowed.widened(narrowed.point.theta), {}, narrowed.point.loss};
      residuals.middleCols(b * loss.outputs, loss.outputs) = narrowed.loss->residuals();
    }

    error =
        quantize_if_safe(whole, residuals.cwiseAbs().colwise().sum().maxCoeff(), objective.penalty);
    const Matrix gradients = whole.gradients(residuals);
    reports[0].passes += std::exchange(loss.passes, 0);
    for (Index b = 0; b < count; ++b) {
      point = std::move(points[b]);
      point.gradient = gradients.middleCols(b * loss.outputs, loss.outputs).reshaped();
      objective.penalty = path[done];
      objective.add_penalty(point);
      KktCheck left(objective, point, 0, error);
      const bool passed =
          !inner.rough && std::ranges::all_of(left.working_set(left.violators()),
                                              [&](Index at) { return narrowed.holds(at); });
      if (!passed && (reports[b].stop == Stop::converged || reports[b].stop == Stop::rounding)) {
        unfinished = std::move(reports[b]);
        break;
      }
      extrapolation.remember(path.strengths[done++], reports[b].theta);
      path.emit(std::move(reports[b]));
    }
    // New columns that bring no step would be swapped in and out for ever.
    if (resumed && !unfinished.history.empty() && unfinished.iterations == iterations_before) break;
  }
  whole.read_quantized(false);
  theta = std::move(point.theta);
  return done;
}

}  // namespace fastlogit
