#include "solvers/preconditioners/preconditioner.hpp"

#include "policy/cost_model.hpp"

namespace fastlogit {
namespace {

// A duality gap is a strict bound and seldom a tight one, so this many tolerances are accepted.
constexpr double kDualitySlack = 30;
// Quasi-Newton steps, after which only exact ones are taken.
constexpr Index kMostInexactSteps = 300;

}  // namespace

Preconditioner::Preconditioner(const Objective& objective, HessianSchedule::Rows rows)
    : objective_(objective), loss_(objective.loss), schedule_(loss_, rows) {
  // In memory, a probe can tell whether the diagonal will do, and it tells best on dense data.
  const double nearly_free = (!loss_.in_memory()     ? 1
                              : loss_.shape.sparse() ? 1.5
                                                     : 0.7) *
                             step_cost(loss_);
  const bool full =
      rows == HessianSchedule::Rows::all_at_every_step || cost(Level::full) <= nearly_free;
  const bool blocks = loss_.outputs > 1 && cost(Level::class_blocks) <= nearly_free;
  set_level(full ? Level::full : blocks ? Level::class_blocks : Level::diagonal);
  // A dearer level must first be shown to be needed, by slow progress.
  undecided_ = level_ == Level::diagonal && loss_.in_memory() && loss_.shape.columns > 1 &&
               cost(next_level()) <= 12 * iteration_cost(loss_);
}

double Preconditioner::cost(Level level) const {
  const Index count = level == Level::full ? 1 : loss_.outputs, width = loss_.size() / count;
  const bool fits =
      double(count) * std::pow(double(width), 2) <= std::pow(double(kLargestHessian), 2);
  return fits ? schedule_.cost(count, width) : kInfinity;
}

Preconditioner::Level Preconditioner::next_level() const {
  const bool blocks = level_ == Level::diagonal && loss_.outputs > 1 &&
                      cost(Level::full) > 3 * cost(Level::class_blocks);
  return blocks ? Level::class_blocks : Level::full;
}

void Preconditioner::set_level(Level level) {
  level_ = level;
  new_level_ = true;
  decreases_.clear();
  std::vector<Indices> blocks(level == Level::diagonal ? 0
                              : level == Level::full   ? 1
                                                       : loss_.outputs);
  for (Index b = 0; b < std::ssize(blocks); ++b) {
    blocks[b].resize(loss_.size() / std::ssize(blocks));
    std::iota(blocks[b].begin(), blocks[b].end(), b * loss_.width());
  }
  schedule_.choose(std::move(blocks));
}

void Preconditioner::begin(const Point& point) {
  factored_ = needs_products_ = false;
  decreases_.clear();
  steps_ = 0;
  schedule_.restart();
  // Without outliers, the diagonal that a warm-up leaves is as good as one from all rows.
  const bool kept =
      level_ == Level::diagonal && !curvature_.empty() && loss_.scaling.has_no_outliers();
  if (kept && point.gradient.size() == 0) {
    new_level_ = true;
    schedule_.keep();
  } else if (point.gradient.size() == 0) {
    set_level(level_);  // the loss itself may have changed
    undecided_ ? loss_.expect({{Indices{}}, 1000, false}) : schedule_.announce();
  }
  bound_weights_ = 0.5 * objective_.penalty.l2.cwiseMax(1e-100).cwiseInverse();
  for (Index k = 1; k <= loss_.outputs; ++k) bound_weights_[k * loss_.width() - 1] = 0;
}

// Whether neighbouring columns are so correlated that the diagonal would be slow. The Hessian of a
// few of them tells, for next to nothing.
bool Preconditioner::looks_correlated() const {
  const Index count = std::min<Index>(loss_.shape.columns, 48);
  Indices window(count);
  std::iota(window.begin(), window.end(), (loss_.shape.columns - count) / 2);
  window.push_back(loss_.shape.columns);
  const Matrix hessian = loss_.curvature({{window}, 1000, false})[0];
  const Vector cross = hessian.col(count).head(count) / std::sqrt(hessian(count, count) + 1e-290);
  const Matrix centred = hessian.topLeftCorner(count, count) - cross * cross.transpose();
  window.pop_back();
  const Vector diagonal = (centred.diagonal().cwiseMax(1e-5 * hessian.diagonal().head(count)) +
                           objective_.penalty.l2(window))
                              .cwiseMax(1e-290);
  const Vector unit = diagonal.cwiseSqrt().cwiseInverse();
  Matrix correlations = unit.asDiagonal() * centred * unit.asDiagonal();
  correlations.diagonal().setZero();
  // This is the variance of the eigenvalues, less what sampling adds. At 0.5, the diagonal takes
  // about twice the passes that it does on independent columns.
  const double noise = double(count) / std::min(1000.0, double(loss_.shape.rows));
  return correlations.squaredNorm() / double(count) - noise > 0.5;
}

bool Preconditioner::update(const Point& point) {
  if (std::exchange(undecided_, false) && looks_correlated()) set_level(next_level());
  bool rebuilt = false;
  do {
    if (schedule_.due()) {
      factors_.clear();
      // With no coefficients yet, every class has the same block but for a factor.
      const auto coefficients =
          point.theta.reshaped(loss_.width(), loss_.outputs).topRows(loss_.shape.columns);
      const bool alike = level_ == Level::class_blocks && curvature_.empty() && loss_.in_memory() &&
                         coefficients.isZero(0);
      curvature_ = schedule_.build(point, alike);
      rebuilt = true;
      factored_ = false;
    }
    // A floor holds only for the point that it was made for.
    if (!factored_ || floored_) factor(point);
  } while (schedule_.due());
  fresh_ = rebuilt;
  return std::exchange(new_level_, false) || (rebuilt && level_ != Level::diagonal);
}

// The objective's curvature along a coordinate, given the loss's, and at least its floor.
double Preconditioner::raised(const Point& point, Index at, Index column, double own) {
  const double curvature = own + objective_.penalty.l2[at];
  const double floor =
      curvature_floor(std::abs(point.gradient[at]), point.theta[at], loss_.scaling.max_abs[column]);
  if (floor > curvature && !floored_) floored_ = true;
  const double most = std::max(curvature, floor);
  return most > 1e-290 ? most : 1;  // a column left out, or one with nothing to gain
}

void Preconditioner::factor(const Point& point) {
  factored_ = true;
  floored_ = false;
  if (level_ == Level::diagonal) return factor_diagonal(point);

  const Index count = std::ssize(curvature_), width = loss_.width();
  std::vector<Vector> diagonals;
  for (Index b = 0; b < count; ++b) {
    Vector& diagonal = diagonals.emplace_back(curvature_[b].diagonal());
    for (Index a = 0; a < diagonal.size(); ++a)
      diagonal[a] = raised(point, b * width + a, a % width, diagonal[a]);
  }
  means_.setZero(loss_.size());
  for (Index k = 0; k < loss_.outputs; ++k) {
    const Index first = level_ == Level::full ? k * width : 0, p = width - 1;
    const auto cross = curvature_[k % count].col(first + p).segment(first, width);
    const double total = cross[p] + objective_.penalty.l2[p];
    if (total > 1e-290) means_.segment(k * width, p) = cross.head(p) / total;
  }
  factors_.resize(count);
  Vector pivots(count);
  if (level_ == Level::full && loss_.outputs > 1) {
    // Moving all classes alike changes no probability. No step goes that way, so that direction
    // may be given curvature, which keeps the matrix well conditioned.
    const Vector added =
        diagonals[0].reshaped(width, loss_.outputs).rowwise().minCoeff() / double(loss_.outputs);
    for (Index k = 0; k < loss_.outputs; ++k) {
      diagonals[0].segment(k * width, width) += added;
      for (Index l = 0; l < k; ++l) {
        // The factor reads the lower triangle. The upper one keeps the Hessian's own entries.
        const auto pair = [&](Index a, Index b) {
          return curvature_[0].block(a * width, b * width, width, width).diagonal();
        };
        pair(k, l) = pair(l, k) + added;
      }
    }
    pivots[0] = factors_[0].factor(curvature_[0], diagonals[0], loss_.pool);
  } else {
    loss_.pool.run(count, [&](Index b) {
      pivots[b] = factors_[b].factor(curvature_[b], diagonals[b], loss_.pool);
    });
  }
  ill_conditioned_ = pivots.minCoeff() < kSmallPivot;
  if (ill_conditioned_) schedule_.raise_precision();
}

// The diagonal in coordinates centred on the curvature-weighted means, which uncouples the
// intercept from the columns.
void Preconditioner::factor_diagonal(const Point& point) {
  // With more columns than rows, most directions have only the penalty's curvature, and the whole
  // diagonal would overrate them (Hsia, Chiang and Lin 2018).
  const double trust = loss_.shape.columns > loss_.shape.rows ? 0.2 : 1;
  const Index p = loss_.shape.columns;
  const Matrix& sums = curvature_[0];
  means_.resize(loss_.size());
  inverse_.resize(loss_.size());
  for (Index first = 0; first < loss_.size(); first += loss_.width()) {
    const double total = sums(first + p, 0) + objective_.penalty.l2[first + p];
    const double share = total > 1e-290 ? 1 / total : 0;
    loss_.pool.slices(loss_.width(), [&](Range columns) {
      for (Index j = columns.begin, at = first + j; j < columns.end; ++j, ++at) {
        means_[at] = j < p ? sums(at, 1) * share : 0;
        const double centred =
            std::max(sums(at, 0) - means_[at] * sums(at, 1), 1e-10 * sums(at, 0));
        inverse_[at] = 1 / raised(point, at, j, trust * centred);
      }
    });
  }
}

void Preconditioner::centre_classes(Vector& vector) const {
  if (loss_.outputs == 1) return;
  const Index pieces = count_parts(double(vector.size()), 16384);
  loss_.pool.run(pieces, [&](Index number) {
    const Range columns = piece(loss_.width(), pieces, number);
    auto own = Matrix::Map(vector.data(), loss_.width(), loss_.outputs)
                   .middleRows(columns.begin, columns.size());
    const Vector mean = own.rowwise().sum() / double(loss_.outputs);
    own.colwise() -= mean;
  });
}

template <class Use>
void Preconditioner::for_blocks(Use use) const {
  const Index count = level_ == Level::full ? 1 : loss_.outputs, size = loss_.size() / count;
  const auto one = [&](Index b) {
    use(b, factors_[b % factors_.size()], Range{b * size, (b + 1) * size});
  };
  if (size > 128) return loss_.pool.run(count, one);
  for (Index b = 0; b < count; ++b) one(b);
}

Vector Preconditioner::diagonal() const {
  if (level_ == Level::diagonal) return curvature_[0].col(0);
  Vector out(loss_.size());
  for (Index first = 0, b = 0; first < out.size(); first += curvature_[0].rows(), ++b)
    out.segment(first, curvature_[0].rows()) = curvature_[b % curvature_.size()].diagonal();
  return out;
}

void Preconditioner::apply(Vector& vector) const {
  const Index width = loss_.width();
  if (level_ == Level::diagonal) {
    for (Index first = 0; first < vector.size(); first += width) {
      const double intercept = vector[first + width - 1];
      vector[first + width - 1] -= loss_.pool.sum(width, [&](Range range) {
        range = {first + range.begin, first + range.end};
        auto own = part(vector, range);
        own = (own - intercept * part(means_, range)).cwiseProduct(part(inverse_, range));
        return own.dot(part(means_, range));
      });
    }
  } else {
    for_blocks(
        [&](Index, const Cholesky& factor, Range range) { factor.solve(part(vector, range)); });
  }
  centre_classes(vector);
}

double Preconditioner::inverse_norm(const Vector& vector) const {
  const Index width = loss_.width();
  double norm = 0;
  if (level_ == Level::diagonal) {
    for (Index first = 0; first < vector.size(); first += width) {
      norm += loss_.pool.sum(width, [&](Range range) {
        range = {first + range.begin, first + range.end};
        const auto centred = part(vector, range) - vector[first + width - 1] * part(means_, range);
        return centred.cwiseAbs2().dot(part(inverse_, range));
      });
    }
    return norm;
  }
  Vector norms = Vector::Zero(loss_.outputs);
  for_blocks([&](Index b, const Cholesky& factor, Range range) {
    norms[b] = factor.inverse_norm(part(vector, range));
  });
  return norms.sum();
}

// The residuals are a dual point once a Newton step on the intercept has made them sum to zero.
// Its gap is the sum of g^2 / (2 l2) over the columns. The intercept's own small share is left to
// the decrease, as every level solves for it nearly exactly.
double Preconditioner::duality_gap(const Vector& gradient) const {
  double gap = 0;
  for (Index first = 0; first < gradient.size(); first += loss_.width()) {
    const double intercept = gradient[first + loss_.shape.columns];
    gap += loss_.pool.sum(loss_.width(), [&](Range range) {
      range = {first + range.begin, first + range.end};
      const auto centred = part(gradient, range) - intercept * part(means_, range);
      return centred.cwiseAbs2().dot(part(bound_weights_, range));
    });
  }
  return gap;
}

// The lower levels overlook flat directions. Their estimate is raised to cover those, but no
// further than the duality gap allows.
double Preconditioner::gap_estimate(const Vector& gradient, double decrease) const {
  const double caution = level_ == Level::diagonal ? 1e6 : needs_products_ ? 1e3 : 30;
  return std::max(decrease, std::min(caution * decrease, duality_gap(gradient) / kDualitySlack));
}

void Preconditioner::assess(const Point& point, Proposal& proposal) {
  const bool full = level_ == Level::full;
  proposal.slope = dot(point.gradient, proposal.direction, loss_.pool);
  proposal.decrease = std::abs(proposal.slope) / 2;
  proposal.gap = full ? proposal.decrease : gap_estimate(point.gradient, proposal.decrease);
  proposal.trust = full ? Trust::if_tested : Trust::never;
  proposal.adjustable = true;
  proposal.ill_conditioned = ill_conditioned_;
  proposal.exact = exact() && !floored_;
  proposal.products = 0;
  // No step can gain more than the whole objective.
  proposal.length = std::min(1.0, point.value / proposal.decrease);
  // From a flat start, Newton's steps fall short, as the curvature shrinks while the scores grow.
  // The larger the share that a step gains, the more so.
  if (full && fresh_ && proposal.decrease > 0.02 * point.value &&
      dot(point.theta, proposal.direction, loss_.pool) > -1e-3 * proposal.direction.squaredNorm()) {
    proposal.length *= 1 + 3 * std::min(proposal.decrease / point.value, 0.35);
  }
}

void Preconditioner::before_step(const Point& point, const Proposal& proposal, double enough) {
  decreases_.push_back(proposal.decrease);
  const auto steps = double(decreases_.size());
  if (level_ != Level::full && steps >= 4) {
    // Judged by the later half of the steps so far.
    const std::size_t back = std::max<std::size_t>(3, decreases_.size() / 2);
    const double rate =
        std::log(decreases_.end()[-1 - Index(back)] / proposal.decrease) / double(back);
    const double to_go =
        std::log(proposal.gap / std::max(enough, 1e-20 * point.value)) / std::max(rate, 1e-3);
    const double price = cost(next_level()) / iteration_cost(loss_);
    if (steps >= price / 3 && to_go > 10 + 3 * price) set_level(next_level());
  }
  schedule_.before_step(point, proposal.decrease);
}

void Preconditioner::make_exact(bool lasting) {
  set_level(Level::full);
  schedule_.make_exact(lasting);
  needs_products_ = false;
}

void Preconditioner::escalate_if_slow() {
  if (exact()) return;
  if (schedule_.overspent(exact_newton_cost(loss_))) return make_exact(true);
  if (++steps_ >= kMostInexactSteps) needs_products_ = true;
}

void Preconditioner::count_products(Index count) {
  const double price = double(count) * step_cost(loss_);
  schedule_.charge(price);
  // A better preconditioner is bought once it costs less than the products that it may save.
  if (level_ != Level::full && 3 * cost(next_level()) < schedule_.spent()) {
    set_level(next_level());
  } else if (cost(level_) < price / 2) {
    schedule_.renew();
  }
}

bool Preconditioner::certifies(const Point& point, double enough) const {
  return duality_gap(point.gradient) <= kDualitySlack * enough;
}

bool Preconditioner::confirm(const Point& point, double enough, bool predictable) {
  if (certifies(point, enough)) return true;
  if (needs_products_ || exact() || (predictable && level_ == Level::full))
    return !schedule_.renew_if_moved(point, objective_.penalty);
  // Conjugate gradients need a few products from the full level, and from a lower one about as
  // much as has been spent.
  const double products = 4 * step_cost(loss_) + (level_ == Level::full ? 0 : schedule_.spent());
  exact_newton_cost(loss_) <= std::max(products, kNegligibleCost) ? make_exact(false)
                                                                  : void(needs_products_ = true);
  return false;
}

bool Preconditioner::recover() {
  if (level_ != Level::full && std::isfinite(cost(next_level()))) {
    set_level(next_level());
    return true;
  }
  if (schedule_.improve()) return true;
  return level_ != Level::full && !std::exchange(needs_products_, true);
}

}  // namespace fastlogit
