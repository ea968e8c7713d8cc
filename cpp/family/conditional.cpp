#include "family/conditional.hpp"

#include <cmath>

#include "simd/elementary.hpp"

namespace fastlogit {
namespace {

// Counts less likely than this are not followed, which leaves a few times the root of the rows.
constexpr double kUnlikely = 1e-30;

Range likely(const double* chances, Range counts) {
  while (counts.size() > 1 && chances[counts.begin] < kUnlikely) ++counts.begin;
  while (counts.size() > 1 && chances[counts.end - 1] < kUnlikely) --counts.end;
  return counts;
}

// The counts that these can become in a step, or in none.
Range widened(Range counts, Index step) {
  return step > 0 ? Range{counts.begin, counts.end + 1} : Range{counts.begin - 1, counts.end};
}

}  // namespace

[[gnu::flatten]] double choice_loss(double* scores, std::span<const Group> groups) {
  using namespace simd;
  double loss = 0, *own = scores;
  std::vector<double> others(groups.size()), weights(groups.size());
  std::vector<Index> tops(groups.size());
  for (std::size_t g = 0; g < groups.size(); own += groups[g++].rows) {
    Index top = 0;
    double highest = own[0];
    for (Index i = 1; i < groups[g].rows; ++i) {
      top = own[i] > highest ? i : top;
      highest = std::max(highest, own[i]);
    }
    for (Index i = 0; i < groups[g].rows; ++i) own[i] -= highest;
    loss -= groups[g].weight * own[0];
    // The top row is kept out of the sum, so that a nearly sure choice keeps its digits.
    own[tops[g] = top] = -kInfinity;
  }
  for_vectors(own - scores, [&](Index at, auto count) {
    store(scores + at, exp_nonpositive(load(scores + at, count)), count);
  });
  own = scores;
  for (std::size_t g = 0; g < groups.size(); own += groups[g++].rows) {
    const Index rows = groups[g].rows;
    others[g] = std::accumulate(own, own + rows, 0.0);
    own[tops[g]] = 1;
    const double unit = (weights[g] = groups[g].weight) / (1 + others[g]);
    own[0] = tops[g] == 0 ? -others[g] : own[0] - 1 - others[g];
    for (Index i = 0; i < rows; ++i) own[i] *= unit;
  }
  Doubles logs{};
  for_vectors(std::ssize(groups), [&](Index at, auto count) {
    logs += load(&weights[at], count) * log1p_nonnegative(load(&others[at], count));
  });
  return loss + sum(logs);
}

// It starts between the scores that rank as events and the rest, and goes on by Newton's method.
double ConditionalRecursion::shift(const double* scores) {
  constexpr int kMostSteps = 50;
  const Index rows = group_.rows;
  work_.resize(2 * rows);
  double *const absent = work_.data(), *const present = absent + rows;
  double* const cut = std::copy_n(scores, rows, absent) - group_.events;
  std::nth_element(absent, cut, present);
  double found = -(*cut + *std::max_element(absent, cut)) / 2;
  for (int attempt = 0; attempt < kMostSteps; ++attempt) {
    for (Index i = 0; i < rows; ++i) absent[i] = scores[i] + found;
    binomial_->probabilities({absent, rows, 1, rows}, false);
    const double excess = std::reduce(present, present + rows) - double(group_.events);
    const double variance = std::transform_reduce(absent, present, present, 0.0);
    if (!(excess * excess > 0.25 + variance)) break;
    found -= std::clamp(excess / variance, -1.0, 1.0);
  }
  return found;
}

void ConditionalRecursion::run_backwards() {
  const Index rows = group_.rows;
  bands_.resize(rows + 1);
  table_.resize(std::max<std::size_t>(table_.size(), 3));
  table_[0] = table_[2] = 0, table_[1] = 1;
  bands_[rows] = {1, {0, 1}};
  for (Index row = rows, used = 3; row-- > 0;) {
    if (row % 1024 == 1023) pool_.checkpoint();
    const Index move = step(row), highest = std::min(row, group_.events);
    const Range counts = intersection(widened(bands_[row + 1].counts, -move), {0, highest + 1});
    const Index origin = used + 1 - counts.begin;
    used += counts.size() + 2;
    if (used > std::ssize(table_)) table_.resize(used + used / 2);
    const double* const after = table_.data() + bands_[row + 1].origin;
    double* __restrict const before = table_.data() + origin;
    const double stay = stay_[row], flip = flip_[row];
    for (Index d = counts.begin; d < counts.end; ++d)
      before[d] = stay * after[d] + flip * after[d + move];
    const Range kept = likely(before, counts);
    before[kept.begin - 1] = before[kept.end] = 0;
    bands_[row] = {origin, kept};
  }
  total_ = table_[bands_[0].origin];
}

// Calls visit(row, counts, reached, returning, next counts) for each row. Those are the chances of
// reaching each count before it, and of returning to zero from there once it has flipped.
template <class Visit>
void ConditionalRecursion::run_forwards(Visit visit) {
  for (auto& own : reached_) own.assign(group_.events + 3, 0);
  double *before = &reached_[0][1], *after = &reached_[1][1];
  Range counts{0, 1};
  before[0] = 1;
  for (Index row = 0; row < group_.rows; ++row) {
    if (row % 64 == 63) pool_.checkpoint();
    const Index move = step(row);
    const Band& band = bands_[row + 1];
    Range next = intersection(widened(counts, move), band.counts);
    const double stay = stay_[row], flip = flip_[row];
    for (Index d = next.begin; d < next.end; ++d)
      after[d] = stay * before[d] + flip * before[d - move];
    next = likely(after, next);
    after[next.begin - 1] = after[next.end] = 0;
    visit(row, intersection(counts, {band.counts.begin - move, band.counts.end - move}), before,
          table_.data() + band.origin + move, next);
    counts = next;
    std::swap(before, after);
  }
}

double ConditionalRecursion::loss(double* scores, const Group& group) {
  group_ = group;
  const Index rows = group.rows;
  if (!std::isfinite(std::reduce(scores, scores + rows))) return kInfinity;
  const double added = shift(scores);
  for (auto* own : {&flip_, &stay_, &flipped_}) own->resize(rows);
  // These are the log-odds of a flip, which no row has made.
  for (Index i = 0; i < rows; ++i) work_[i] = scores[i] = double(-step(i)) * (scores[i] + added);
  binomial_->probabilities({work_.data(), rows, 1, rows}, false);
  std::copy_n(work_.begin(), rows, stay_.begin());
  std::copy_n(work_.begin() + rows, rows, flip_.begin());
  std::copy_n(scores, rows, work_.begin());
  binomial_->probabilities({work_.data(), rows, 1, rows}, true);
  const double independent = -std::reduce(work_.begin(), work_.begin() + rows);

  run_backwards();
  run_forwards([&](Index row, Range counts, const double* reached, const double* returning, Range) {
    double paths = 0;
    for (Index d = counts.begin; d < counts.end; ++d) paths += reached[d] * returning[d];
    flipped_[row] = flip_[row] * paths / total_;
    scores[row] = double(-step(row)) * group.weight * flipped_[row];
  });
  return group.weight * std::max(independent + std::log(total_), 0.0);
}

// The Hessian is the covariance of T, the sum of the flipped rows, with events counted negative.
// Beside each count's chance, the recursion carries that times T's mean so far.
[[gnu::flatten]] void ConditionalRecursion::half_hessian(Lines<const double> x, Lines<double> out) {
  using namespace simd;
  constexpr Index kPanel = 4 * kWidth;
  for (Index first = 0; first < x.length; first += kPanel) {
    const Index width = std::min(kPanel, round_up(x.length - first, kWidth));
    for (auto& own : sums_) own.assign((group_.events + 3) * width, 0);
    double *before = &sums_[0][width], *after = &sums_[1][width];
    run_forwards(
        [&](Index row, Range counts, const double* reached, const double* returning, Range next) {
          const Index move = step(row);
          const double stay = stay_[row], flip = flip_[row], sign = double(-move);
          for (Index at = 0; at < width; at += kWidth) {
            const auto sums = [=](Index d) { return load(before + d * width + at); };
            Doubles earlier{};
            for (Index d = counts.begin; d < counts.end; ++d) earlier += returning[d] * sums(d);
            store(out[row] + first + at, sign * flip / total_ * earlier);
            const Doubles own = sign * load(x[row] + first + at);
            for (Index d = next.begin; d < next.end; ++d) {
              store(after + d * width + at,
                    stay * sums(d) + flip * (sums(d - move) + reached[d - move] * own));
            }
            store(after + (next.begin - 1) * width + at, Doubles{});
            store(after + next.end * width + at, Doubles{});
          }
          std::swap(before, after);
        });
    for (Index at = 0; at < width; at += kWidth) {
      const Doubles mean = load(before + at) / total_;
      for (Index row = 0; row < group_.rows; ++row) {
        double* const place = out[row] + first + at;
        const Doubles own = load(x[row] + first + at) + double(step(row)) * mean;
        store(place, group_.weight * (load(place) + flipped_[row] / 2 * own));
      }
    }
  }
}

}  // namespace fastlogit
