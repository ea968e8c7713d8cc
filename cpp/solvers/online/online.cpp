// FTRL-Proximal (McMahan et al. 2013): AdaGrad steps in a form that applies the penalty exactly
// without touching a row's zeros. Steps are free of units as in Ross, Mineiro and Langford (2013),
// and later values count for more in the average (Shamir and Zhang 2013).
#include "solvers/online/online.hpp"

#include "runtime/random.hpp"
#include "simd/simd.hpp"
#include "solvers/online/online_batch.hpp"

namespace fastlogit {
namespace {

using namespace simd;

template <class Lane>
FASTLOGIT_INLINE Doubles by_lane(Lane lane) {
  return [&]<std::size_t... Number>(std::index_sequence<Number...>) {
    return Doubles{lane(Number)...};
  }(std::make_index_sequence<kWidth>{});
}

// These three take numbers or vectors.
template <class V>
FASTLOGIT_INLINE V value_of(V dual, V stiffness, V l1, V l2) {
  const V held = dual > l1 ? l1 : dual < -l1 ? -l1 : dual;
  return (held - dual) / (stiffness + l2 + 1e-300);
}

// The averaging weight of all rows up to this one.
template <class V>
FASTLOGIT_INLINE V mass(V time) {
  return time * time * time;
}

// Between updates only the penalty moves a coefficient, so its latest value stands for the
// interval.
template <class V>
FASTLOGIT_INLINE V sum_until(double time, V sum, V updated, V value) {
  return sum + (mass(time) - mass(updated)) * value;
}

// Those of one output.
struct Cells {
  OnlineCell* first;
  Index stride;

  OnlineCell& operator[](Index column) const { return first[column * stride]; }
  FASTLOGIT_INLINE Doubles read(const Index* columns, double OnlineCell::* member) const {
    return by_lane([&](Index lane) { return (*this)[columns[lane]].*member; });
  }
};

class Learner {
 public:
  Learner(OnlineModel& model, const Family& family)
      : model_(model),
        family_(family),
        sizes_(model.columns + 1, 1.0),
        current_((model.columns + kWidth) * model.outputs),
        lanes_(family.traits.classes * kWidth) {
    std::copy_n(model.size, model.columns, sizes_.begin());
  }

  void learn(const OnlineBatch& batch, ThreadPool& pool) {
    pool.checkpoint();
    const Index outputs = model_.outputs;
    for (const OnlineRow& row : batch.rows()) {
      ++model_.rows_seen;
      for (Index k = 0; k < outputs; ++k) store(&lanes_[k * kWidth], broadcast(score(row, k)));
      family_.probabilities({lanes_.data(), kWidth, outputs, kWidth}, false);
      for (Index k = 0; k < outputs; ++k) {
        const double probability = lanes_[(family_.traits.classes - outputs + k) * kWidth];
        update(row, k, row.weight * (probability - family_.response(row.target, k)));
      }
    }
  }

 private:
  double score(const OnlineRow row, Index output) {
    const Cells cells{model_.cells + output, model_.outputs};
    double* const current = &current_[output * round_up(row.count, kWidth)];
    const double time = model_.rows_seen, l1 = model_.l1, l2 = model_.l2;
    // The intercept has no penalty, and is only ever in the first vector.
    Doubles total{},
        times = by_lane([&](Index lane) { return row.columns[lane] == model_.columns ? 0 : time; });
    for (Index at = 0; at < row.count; at += kWidth, times = broadcast(time)) {
      const auto old = [&](auto member) { return cells.read(row.columns + at, member); };
      const Doubles value =
          value_of(old(&OnlineCell::dual), old(&OnlineCell::stiffness), times * l1, times * l2);
      store(current + at, value);
      total += load(row.values + at, std::min<Index>(row.count - at, kWidth)) * value;
    }
    return sum(total);
  }

  void update(const OnlineRow row, Index output, double residual) const {
    const Cells cells{model_.cells + output, model_.outputs};
    const double* const current = &current_[output * round_up(row.count, kWidth)];
    const double* const sizes = sizes_.data();
    const double time = model_.rows_seen, inverse_rate = 1 / model_.rate, damping = model_.damping;
    for (Index at = 0; at < row.count; at += kWidth) {
      const Index* const columns = row.columns + at;
      const auto old = [&](auto member) { return cells.read(columns, member); };
      const Doubles gradient = residual * load(row.values + at), value = load(current + at);
      const Doubles size = by_lane([&](Index lane) { return sizes[columns[lane]]; });
      const Doubles squares = old(&OnlineCell::squares) + gradient * gradient;
      const Doubles stiffness = inverse_rate * size * square_root(squares + damping * size * size);
      const Doubles dual =
          old(&OnlineCell::dual) + gradient - (stiffness - old(&OnlineCell::stiffness)) * value;
      const Doubles total =
          sum_until(time, old(&OnlineCell::sum), old(&OnlineCell::updated), value);
      FASTLOGIT_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) {
        cells[columns[lane]] = {dual[lane], squares[lane], stiffness[lane], total[lane], time};
        // Cells are far apart in memory, so those of the rows to come are fetched meanwhile.
        const Index later = columns[lane + OnlineBatch::kLookAhead];
        prefetch(&cells[later], 0);
        prefetch(&cells[later], sizeof(OnlineCell) - 1);
        prefetch(sizes + later, 0);
      }
    }
  }

  OnlineModel& model_;
  const Family& family_;
  std::vector<double> sizes_;
  Buffer<double> current_, lanes_;  // the row's coefficients, and its score for each output
};

}  // namespace

void online_epoch(OnlineModel& model, const Family& family, const Rows& rows,
                  std::optional<std::uint64_t> seed, ThreadPool& pool) {
  Indices order = all_indices(rows.x->shape.rows);
  std::erase_if(order, [&](Index row) { return rows.outcomes.weight(row) == 0; });
  if (seed) shuffle(order, *seed);
  Learner learner(model, family);
  OnlineBatch batches[2] = {{model, rows}, {model, rows}};
  Selection left = batches[0].fill(order);
  // Rows in a random order are slow to read, so a second thread reads the next ones.
  while (!left.empty()) {
    pool.run(2, [&](Index task) {
      if (task == 0) learner.learn(batches[0], pool);
      if (task == 1) left = batches[1].fill(left);
    });
    std::swap(batches[0], batches[1]);
  }
  learner.learn(batches[0], pool);
}

OnlineValues online_values(const OnlineModel& model) {
  OnlineValues out{Matrix(model.columns + 1, model.outputs),
                   Matrix(model.columns + 1, model.outputs)};
  const double time = model.rows_seen + 1;
  for (Index j = 0; j <= model.columns; ++j) {
    const double times = j < model.columns ? time : 0;
    for (Index k = 0; k < model.outputs; ++k) {
      const OnlineCell& cell = model.cells[j * model.outputs + k];
      const double value = out.latest(j, k) =
          value_of(cell.dual, cell.stiffness, times * model.l1, times * model.l2);
      // An average is never exactly zero, so the last value decides that.
      out.averaged(j, k) =
          value == 0 ? 0 : sum_until(time, cell.sum, cell.updated, value) / mass(time);
    }
  }
  return out;
}

void online_assign(OnlineModel& model, const OnlineValues& values) {
  const OnlineValues before = online_values(model);
  const double time = model.rows_seen + 1;
  for (Index j = 0; j <= model.columns; ++j) {
    const double times = j < model.columns ? time : 0;
    for (Index k = 0; k < model.outputs; ++k) {
      const double value = values.latest(j, k), averaged = values.averaged(j, k);
      if (value == before.latest(j, k) && averaged == before.averaged(j, k)) continue;
      OnlineCell& cell = model.cells[j * model.outputs + k];
      // A cell that is yet to learn has no stiffness, and the L1 term would take the value at once.
      if (cell.squares == 0 && value != 0)
        cell.stiffness = std::max({cell.stiffness, times * model.l1 / std::abs(value), 1e-200});
      cell.dual = -value * (cell.stiffness + times * model.l2) -
                  (value == 0 ? 0 : std::copysign(times * model.l1, value));
      cell.sum = mass(time) * averaged;
      cell.updated = time;
    }
  }
}

}  // namespace fastlogit
