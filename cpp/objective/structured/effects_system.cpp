#include "objective/structured/effects_system.hpp"

#include "linalg/conjugate_gradients.hpp"
#include "objective/structured/standardised_rows.hpp"

namespace fastlogit {
namespace {

// One level whose rows are saturated must not shorten the step of a million others. So a group has
// the curvature that limits its move to the first, and any other level a ridge of its gradient over
// the second. Both vanish at the optimum.
constexpr double kLongestGroupMove = 4, kLongestLevelMove = 10;
// A level with less of its weight left in the Schur complement is spanned by the groups.
constexpr double kSpanned = 1e-11;

}  // namespace

EffectsLayout::EffectsLayout(std::span<const Factor> factors)
    : groups(factors[0].levels),
      others(std::ssize(factors) - 1),
      sorted(factors[0]),
      places(sorted.rows.size() * others),
      links(groups) {
  for (Index f = 0; f < others; rest += factors[++f].levels) {
    for (Index at = f; const Index row : sorted.rows)
      places[std::exchange(at, at + others)] = std::int32_t(rest) + factors[f + 1].codes[row];
  }
  for (Index g = 0; g < groups; ++g) {
    const Range own = sorted.of(g);
    const auto row = [&](Index at) { return places.begin() + at * others; };
    links[g] = own.size() > 1 && !std::equal(row(own.begin + 1), row(own.end), row(own.begin));
  }
}

EffectsSystem::EffectsSystem(const EffectsLayout& layout, const double* weights,
                             const Vector& gradient, ThreadPool& pool)
    : layout_(layout),
      pool_(pool),
      weights_(std::ssize(layout.sorted.rows)),
      inverse_totals_(layout.groups) {
  const Indices& rows = layout.sorted.rows;
  pool.slices(std::ssize(rows), [&](Range range) {
    for (Index at = range.begin; at < range.end; ++at) weights_[at] = weights[rows[at]];
  });
  for (Index g = 0; g < layout.groups; ++g) {
    const Range own = layout.sorted.of(g);
    const double total = std::reduce(&weights_[own.begin], weights_.data() + own.end);
    const double least = std::abs(gradient[g]) / kLongestGroupMove;
    inverse_totals_[g] = 1 / std::max({total, least, kTiny});
    if (layout.links[g] || total < least) linking_.push_back(g), linking_rows_ += own.size();
  }
  find_diagonal(gradient);
}

void EffectsSystem::find_diagonal(const Vector& gradient) {
  const Index others = layout_.others, rest = layout_.rest;
  const Index parts = count_summing_parts(std::ssize(layout_.sorted.rows), rest);
  enum { kWithinGroup, kDiagonal, kWeight };
  const Matrix sums = sum_parts(3, rest, parts, pool_, [&](Index number, Matrix& own) {
    pool_.checkpoint();
    const Range mine = piece(layout_.groups, parts, number);
    for (Index g = mine.begin; g < mine.end; ++g) {
      const Range rows = layout_.sorted.of(g);
      const std::int32_t* const places = layout_.places.data();
      for (Index i = rows.begin; i < rows.end; ++i) {
        for (Index f = 0; f < others; ++f) own(kWithinGroup, places[i * others + f]) += weights_[i];
      }
      for (Index at = rows.begin * others; at < rows.end * others; ++at) {
        const double weight = std::exchange(own(kWithinGroup, places[at]), 0);
        own(kDiagonal, places[at]) += weight * (1 - weight * inverse_totals_[g]);
        own(kWeight, places[at]) += weight;
      }
    }
  });
  ridge_ = gradient.tail(rest).cwiseAbs() / kLongestLevelMove;
  const Eigen::ArrayXd diagonal = sums.row(kDiagonal), weight = sums.row(kWeight);
  inverse_diagonal_ =
      (diagonal > kSpanned * weight + kTiny).select(1 / (diagonal + ridge_.array()), 0);
  inverse_weights_ = 1 / (weight + ridge_.array() + kTiny);
}

// Given the other factors' effects, sets the groups' so that their equations hold, and returns the
// left sides of the others'. Without sides, that is the product with the Schur complement.
[[gnu::flatten]] Matrix EffectsSystem::sweep(Eigen::Ref<const Matrix> rest, const Matrix* sides,
                                             Matrix* solution) const {
  using namespace simd;
  const Index width = rest.rows(), others = layout_.others;
  const Index count = sides ? layout_.groups : std::ssize(linking_);
  const Index parts =
      count_summing_parts(sides ? std::ssize(layout_.sorted.rows) : linking_rows_, layout_.rest);
  const auto add = [&](Index number, Matrix& sums, auto factors) {
    const Range mine = piece(count, parts, number);
    const double* const weights = weights_.data();
    const std::int32_t* const places = layout_.places.data();
    for (Index position = mine.begin; position < mine.end; ++position) {
      if ((position - mine.begin) % 16384 == 0) pool_.checkpoint();
      const Index g = sides ? position : linking_[position];
      const Range rows = layout_.sorted.of(g);
      for (Index at = 0; at < width; at += kWidth) {
        const double* const effects = rest.data() + at;
        double* const out = sums.data() + at;
        const auto fitted = [=](Index i, Doubles sum) {
          for (Index f = 0; f < factors; ++f)
            sum += load(effects + places[i * factors + f] * width);
          return sum;
        };
        Doubles own = sides ? load(&(*sides)(at, g)) : Doubles{};
        for (Index i = rows.begin; i < rows.end; ++i) own -= weights[i] * fitted(i, Doubles{});
        own *= inverse_totals_[g];
        if (solution) store(&(*solution)(at, g), own);
        for (Index i = rows.begin; i < rows.end; ++i) {
          const Doubles weighted = weights[i] * fitted(i, own);
          for (Index f = 0; f < factors; ++f) {
            double* const sum = out + places[i * factors + f] * width;
            store(sum, load(sum) + weighted);
          }
        }
      }
    }
  };
  Matrix out = sum_parts(width, layout_.rest, parts, pool_, [&](Index number, Matrix& sums) {
    if (others > 2) return add(number, sums, others);
    with_constant<2>(others, [&](auto factors) { add(number, sums, factors); });
  });
  out += rest * ridge_.asDiagonal();
  return out;
}

// The systems are solved as one, each scaled to unit norm.
void EffectsSystem::solve_panel(Matrix& sides, Matrix& solution, double accuracy) const {
  constexpr double kFlat = 1e-14, kSquaredRounding = 1e-28;
  const Index width = sides.rows(), rest = layout_.rest;
  const auto table = [=](const Vector& vector) { return Matrix::Map(vector.data(), width, rest); };
  const Vector norms = sides.leftCols(layout_.groups).cwiseAbs2() * inverse_totals_ +
                       sides.rightCols(rest).cwiseAbs2() * inverse_weights_;
  const double noise = kSquaredRounding * inverse_totals_.cwiseInverse().sum();
  const Vector units = (accuracy * norms.array() + noise).sqrt();

  auto effects = solution.rightCols(rest);
  const auto residuals = [&]() -> Matrix {
    return sides.rightCols(rest) - sweep(effects, &sides, &solution);
  };
  ConjugateGradients solver(
      [&](const Vector& vector) -> Vector {
        return sweep(table(vector), nullptr, nullptr).reshaped();
      },
      [&](const Vector& vector) -> Vector {
        return (table(vector) * inverse_diagonal_.asDiagonal()).reshaped();
      },
      (units.cwiseInverse().asDiagonal() * residuals()).reshaped(), kFlat);
  // On poorly connected factors a small residual can hide much, which steady gains then show.
  const Index most = 1000 + 4 * rest;
  const auto unfinished = [&] {
    return solver.remaining() > 1 ||
           (double(solver.products) * solver.last_gain > 30 && solver.remaining() > 1e-4);
  };
  while (solver.products < most && unfinished() && solver.iterate()) {
  }
  effects += units.asDiagonal() * table(solver.step);
  sides.rightCols(rest) += residuals();
}

void EffectsSystem::solve(Matrix& sides, Matrix& solution, double accuracy) const {
  if (layout_.others == 0) return void(solution = sides * inverse_totals_.asDiagonal());
  constexpr Index kPanel = 16;
  for (Index first = 0; first < sides.rows(); first += kPanel) {
    const Index count = std::min(kPanel, sides.rows() - first);
    const auto padded = [&](const Matrix& whole) {
      Matrix panel = Matrix::Zero(round_up(count, simd::kWidth), whole.cols());
      panel.topRows(count) = whole.middleRows(first, count);
      return panel;
    };
    Matrix own_sides = padded(sides), own = padded(solution);
    solve_panel(own_sides, own, accuracy);
    sides.middleRows(first, count) = own_sides.topRows(count);
    solution.middleRows(first, count) = own.topRows(count);
  }
}

}  // namespace fastlogit
