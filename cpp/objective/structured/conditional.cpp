#include "family/conditional.hpp"

#include <stdexcept>

#include "objective/structured/structure.hpp"

namespace fastlogit {
namespace {

// The state is the scores, in the order of the groups.
class Conditional final : public Structure {
 public:
  Conditional(Factor factor, Outcomes outcomes)
      : Structure(std::ssize(factor.codes), 0, std::ssize(factor.codes)) {
    constexpr Index kBatchRows = 256;
    SortedRows sorted(factor);
    const auto is_event = [&](Index row) { return outcomes.targets[row] > 0; };
    for (Index level = 0; level < factor.levels; ++level) {
      const Range own = sorted.of(level);
      const auto first = sorted.rows.begin() + own.begin;
      const Index events = std::partition(first, first + own.size(), is_event) - first;
      if (events == 0 || events == own.size())
        throw std::invalid_argument("each group needs an event and another row");
      groups_.push_back({own.size(), events, outcomes.weight(*first)});
      const bool joins = events == 1 && level > 0 && groups_[level - 1].events == 1 &&
                         batches_.back().rows.size() < kBatchRows;
      if (!joins) batches_.push_back({{level, level}, {own.begin, own.begin}});
      batches_.back().groups.end = level + 1, batches_.back().rows.end = own.end;
      work_ += double(own.size() * std::min(events, own.size() - events));
    }
    order_ = std::move(sorted.rows);
  }

  double evaluate(double* scores, const double*, double* state, double*,
                  ThreadPool& pool) const override {
    return sum_batches(1, pool, [&](const Batch& batch, Scratch& scratch, Matrix& loss) {
      const Selection own = rows_of(batch);
      double* const sorted = state + batch.rows.begin;
      for (Index i = 0; i < batch.rows.size(); ++i) sorted[i] = scores[own[i]];
      loss(0) += evaluate_batch(batch, state, scratch);
      for (Index i = 0; i < batch.rows.size(); ++i) scores[own[i]] = scratch.residuals[i];
    })(0);
  }

  void reduce(const StandardisedRows& x, const double* state, const Vector&, double,
              Reduction& out) const override {
    const Index width = x.x.shape.columns;
    const Matrix lower =
        sum_batches(width, x.pool, [&](const Batch& batch, Scratch& scratch, Matrix& sum) {
          evaluate_batch(batch, state, scratch);
          const Lines<double> left = x.read(rows_of(batch), scratch.left);
          const Lines<double> right{scratch.right.reserve(left.count * left.stride), left.count,
                                    width, left.stride};
          half_hessian(batch, left, right, scratch);
          const auto view = [](Lines<double> own) {
            return Lines<const double>{own.data, own.count, own.length, own.stride};
          };
          const Lines<double> total{sum.data(), width, width, width};
          add_upper_product(view(left), view(right), {0, width}, total);
          add_upper_product(view(right), view(left), {0, width}, total);
        });
    out.information = lower.selfadjointView<Eigen::Lower>();
    // Rows are centred before they are multiplied, so only their own rounding errors can cancel.
    constexpr double kSquaredRounding = 1e-14;
    double weight = 0;
    for (const Group& group : groups_) weight += group.weight;
    out.sizes = out.information.diagonal().array() + kSquaredRounding * weight;
    out.response.resize(width, 0);
  }

 private:
  // Several groups of one event each, or a single one of more.
  struct Batch {
    Range groups, rows;
  };
  struct Scratch {
    ConditionalRecursion recursion;
    Buffer<double> residuals = {}, left = {}, right = {};
  };

  Selection rows_of(const Batch& batch) const {
    return Selection(order_).subspan(batch.rows.begin, batch.rows.size());
  }
  std::span<const Group> groups_of(const Batch& batch) const {
    return std::span(groups_).subspan(batch.groups.begin, batch.groups.size());
  }

  // Calls add(batch, scratch, sum) on each, and returns the total of the square tables.
  template <class Add>
  Matrix sum_batches(Index size, ThreadPool& pool, Add add) const {
    const Index most = std::min<Index>(std::ssize(batches_), size > 1024 ? 2 : 16);
    const Index parts = count_parts(work_, 8192, most);
    return sum_parts(size, size, parts, pool, [&](Index number, Matrix& sum) {
      Scratch scratch{ConditionalRecursion(pool)};
      const Range mine = piece(std::ssize(batches_), parts, number);
      for (Index at = mine.begin; at < mine.end; ++at) {
        pool.checkpoint();
        add(batches_[at], scratch, sum);
      }
    });
  }

  double evaluate_batch(const Batch& batch, const double* state, Scratch& scratch) const {
    double* const own = scratch.residuals.reserve(batch.rows.size());
    std::copy_n(state + batch.rows.begin, batch.rows.size(), own);
    const auto groups = groups_of(batch);
    return groups[0].events == 1 ? choice_loss(own, groups)
                                 : scratch.recursion.loss(own, groups[0]);
  }

  // Centres each group's rows, and fills `out` as ConditionalRecursion::half_hessian does.
  [[gnu::flatten]] void half_hessian(const Batch& batch, Lines<double> x, Lines<double> out,
                                     Scratch& scratch) const {
    using namespace simd;
    for (Index first = 0; const Group& group : groups_of(batch)) {
      // For a choice these become the weighted probabilities. Otherwise any centre will do.
      double* const shares = &scratch.residuals[first];
      if (group.events == 1) shares[0] += group.weight;
      double total = kTiny;
      for (Index i = 0; i < group.rows; ++i) total += shares[i] = std::abs(shares[i]);
      for (Index at = 0; at < x.stride; at += kWidth) {
        const Doubles origin = load(x[first] + at);  // a constant column then gives exact zeros
        const auto entry = [&](Index i) { return load(x[first + i] + at) - origin; };
        Doubles mean{};
        for (Index i = 1; i < group.rows; ++i) mean += shares[i] * entry(i);
        mean *= 1 / total;
        for (Index i = 0; i < group.rows; ++i) {
          const Doubles centred = entry(i) - mean;
          store(x[first + i] + at, centred);
          store(out[first + i] + at, shares[i] / 2 * centred);
        }
      }
      if (group.events > 1)
        scratch.recursion.half_hessian({x.data, x.count, x.length, x.stride}, out);
      first += group.rows;
    }
  }

  Indices order_;
  std::vector<Group> groups_;
  std::vector<Batch> batches_;
  double work_ = 0;
};

}  // namespace

std::unique_ptr<Structure> conditional_structure(Factor groups, Outcomes outcomes) {
  return std::make_unique<Conditional>(groups, outcomes);
}

}  // namespace fastlogit
