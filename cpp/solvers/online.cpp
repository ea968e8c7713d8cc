// FTRL-Proximal (McMahan et al. 2013): AdaGrad steps in a form that applies the penalty exactly
// without touching a row's zeros. Steps are free of units as in Ross, Mineiro and Langford (2013),
// and later values count for more in the average (Shamir and Zhang 2013).
#include "solvers/online.hpp"

#include "kernels/simd.hpp"
#include "runtime/random.hpp"

namespace fastlogit {
namespace {

double value_at(const OnlineCell& cell, double time, double l1, double l2) {
  const double excess = std::max(std::abs(cell.dual) - time * l1, 0.0);
  return -std::copysign(excess, cell.dual) / (cell.stiffness + time * l2 + 1e-300);
}

// The averaging weight of all rows up to this one.
double mass(double time) { return time * time * time; }

// Between updates only the penalty moves a coefficient, so its latest value stands for the
// interval.
double sum_until(const OnlineCell& cell, double time, double value) {
  return cell.sum + (mass(time) - mass(cell.updated)) * value;
}

// A row's non-zeros after centring, and then the intercept's 1.
class RowReader {
 public:
  RowReader(const OnlineModel& model, const Matrix& x)
      : columns(2 * model.columns + 2), values(2 * model.columns + 2), model_(model), x_(x) {
    for (Index j = 0; j < model.columns; ++j) {
      if (model.centre[j] != 0) centred_.push_back(j);
    }
  }

  void read(Index row, Index upcoming) {
    // Centred columns, which were mostly non-zero anyway, have fixed places at the front.
    count = 0;
    for (const Index j : centred_) columns[count] = j, values[count++] = -model_.centre[j];
    const Index end = count + x_.read_row(row, upcoming, &columns[count], &values[count]);
    if (centred_.empty()) count = end;
    for (Index at = count; at < end; ++at) {
      if (model_.centre[columns[at]] != 0) {
        values[std::ranges::lower_bound(centred_, columns[at]) - centred_.begin()] += values[at];
      } else {
        columns[count] = columns[at];
        values[count++] = values[at];
      }
    }
    if (model_.intercept) columns[count] = model_.columns, values[count++] = 1;
  }

  Index count = 0;
  Buffer<Index> columns;
  Buffer<double> values;

 private:
  const OnlineModel& model_;
  const Matrix& x_;
  Indices centred_;
};

// `Outputs` is a compile-time 1 for two classes, which removes the inner loops.
template <class Outputs>
void run_epoch(OnlineModel& model, Outputs outputs, const Rows& rows,
               std::optional<std::uint64_t> seed, Team& team) {
  const Index n = rows.x->shape.rows, p = model.columns;
  Indices order = all_indices(n);
  if (seed) shuffle(order, *seed);
  RowReader readers[2] = {{model, *rows.x}, {model, *rows.x}};
  const auto row_at = [&](Index step) { return order[std::min(step, n - 1)]; };
  const Buffer<double> current((p + 1) * outputs), lanes((outputs + 1) * simd::kWidth),
      residuals(outputs);
  const double l1 = model.l1, l2 = model.l2, inverse_rate = 1 / model.rate;

  if (n > 0) readers[0].read(row_at(0), row_at(1));
  for (Index step = 0, allowance = 0; step < n; ++step) {
    // A row's cells are far apart in memory, so they are fetched while the row before is learnt.
    const RowReader& reader = readers[step % 2];
    RowReader& next = readers[(step + 1) % 2];
    next.read(row_at(step + 1), row_at(step + 4));
    const auto fetch = [&](Index at) {
      const Index column = next.columns[at];
      simd::prefetch(model.cells + column * outputs, 0);
      simd::prefetch(model.cells + column * outputs, sizeof(OnlineCell) - 1);
      simd::prefetch(model.size + column, 0);
    };
    simd::prefetch(rows.targets + row_at(step + 2), 0);

    const Index row = order[step], count = reader.count;
    if ((allowance -= (count + 16) * outputs) < 0) team.checkpoint(), allowance = 1 << 16;
    const double time = ++model.rows_seen;
    const Index penalised = count - model.intercept;
    for (Index k = 0; k < outputs; ++k) {
      double score = 0;
      for (Index at = 0; at < count; ++at) {
        const double value = value_at(model.cells[reader.columns[at] * outputs + k],
                                      at < penalised ? time : 0, l1, l2);
        score += reader.values[at] * (current[k * count + at] = value);
      }
      simd::store(&lanes[k * simd::kWidth], simd::broadcast(score));  // a whole vector is fastest
    }
    to_probabilities({lanes.data(), simd::kWidth, outputs, simd::kWidth}, false);
    const double target = rows.targets[row], weight = rows.weights ? rows.weights[row] : 1;
    if (outputs == 1) residuals[0] = weight * (lanes[simd::kWidth] - target);
    for (Index k = 0; outputs > 1 && k < outputs; ++k)
      residuals[k] = weight * (lanes[k * simd::kWidth] - (target == double(k)));

    for (Index at = 0; at < count; ++at) {
      if (next.count > 0) fetch(std::min(at, next.count - 1));
      const double size = at < penalised ? model.size[reader.columns[at]] : 1;
      for (Index k = 0; k < outputs; ++k) {
        OnlineCell& cell = model.cells[reader.columns[at] * outputs + k];
        const double gradient = residuals[k] * reader.values[at], value = current[k * count + at];
        cell.sum = sum_until(cell, time, value);
        cell.updated = time;
        cell.squares += gradient * gradient;
        // The constant keeps the first steps short while the residuals are small.
        const double stiffness = inverse_rate * size * std::sqrt(cell.squares + 0.1 * size * size);
        cell.dual += gradient - (stiffness - cell.stiffness) * value;
        cell.stiffness = stiffness;
      }
    }
    for (Index at = count; at < next.count; ++at) fetch(at);
  }
}

}  // namespace

void online_epoch(OnlineModel& model, const Rows& rows, std::optional<std::uint64_t> seed,
                  Team& team) {
  model.outputs == 1 ? run_epoch(model, std::integral_constant<Index, 1>{}, rows, seed, team)
                     : run_epoch(model, model.outputs, rows, seed, team);
}

Table online_average(const OnlineModel& model) {
  Table out(model.columns + 1, model.outputs);
  const double time = model.rows_seen + 1;
  for (Index j = 0; j <= model.columns; ++j) {
    const double l1 = j < model.columns ? model.l1 : 0, l2 = j < model.columns ? model.l2 : 0;
    for (Index k = 0; k < model.outputs; ++k) {
      const OnlineCell& cell = model.cells[j * model.outputs + k];
      // An average is never exactly zero, so the last value decides that.
      const double value = value_at(cell, time, l1, l2);
      out(j, k) = value == 0 ? 0 : sum_until(cell, time, value) / mass(time);
    }
  }
  return out;
}

}  // namespace fastlogit
