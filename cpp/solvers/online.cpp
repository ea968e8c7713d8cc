// FTRL-Proximal (McMahan et al. 2013): AdaGrad steps in a form that applies the penalty exactly
// without touching a row's zeros. Steps are free of units as in Ross, Mineiro and Langford (2013),
// and later values count for more in the average (Shamir and Zhang 2013).
#include "solvers/online.hpp"

#include "runtime/random.hpp"

namespace fastlogit {
namespace {

double value_at(const OnlineCell& cell, double time, double l1, double l2) {
  const double excess = std::max(std::abs(cell.dual) - time * l1, 0.0);
  return -std::copysign(excess, cell.dual) / (cell.stiffness + time * l2 + 1e-300);
}

// The averaging weight of all rows up to this one.
double mass(double time) { return time * time * time; }

// Between updates only the penalty moves a coefficient, so the midpoint stands for the interval.
double pending_sum(const OnlineCell& cell, double time, double l1, double l2) {
  return (mass(time) - mass(cell.updated)) * value_at(cell, (time + cell.updated) / 2, l1, l2);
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

  Index read(Index row, Index upcoming) {
    // Centred columns, which were mostly non-zero anyway, have fixed places at the front.
    Index count = 0;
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
    return count;
  }

  Buffer<Index> columns;
  Buffer<double> values;

 private:
  const OnlineModel& model_;
  const Matrix& x_;
  Indices centred_;
};

}  // namespace

void online_epoch(OnlineModel& model, const Rows& rows, std::optional<std::uint64_t> seed,
                  Team& team) {
  const Index n = rows.x->shape.rows, p = model.columns, outputs = model.outputs;
  Indices order = all_indices(n);
  if (seed) shuffle(order, *seed);
  RowReader reader(model, *rows.x);
  const Buffer<double> current((p + 1) * outputs), scores(outputs), packed(outputs);
  const double l1 = model.l1, l2 = model.l2, inverse_rate = 1 / model.rate;

  for (Index step = 0, allowance = 0; step < n; ++step) {
    const Index row = order[step], count = reader.read(row, order[std::min(step + 4, n - 1)]);
    if ((allowance -= (count + 16) * outputs) < 0) team.checkpoint(), allowance = 1 << 16;
    const double time = ++model.rows_seen;

    for (Index k = 0; k < outputs; ++k) {
      double score = 0;
      for (Index at = 0; at < count; ++at) {
        const Index j = reader.columns[at];
        const double value = value_at(model.cells[j * outputs + k], j < p ? time : 0, l1, l2);
        score += reader.values[at] * (current[k * count + at] = value);
      }
      scores[k] = score;
    }
    loss_and_residuals({scores.data(), 1, outputs, 1}, rows.targets + row,
                       rows.weights ? rows.weights + row : nullptr, {packed.data(), 1, outputs, 1});

    for (Index at = 0; at < count; ++at) {
      const Index j = reader.columns[at];
      const double size = j < p ? model.size[j] : 1, penalised = j < p;
      for (Index k = 0; k < outputs; ++k) {
        OnlineCell& cell = model.cells[j * outputs + k];
        const double gradient = scores[k] * reader.values[at];
        cell.sum += pending_sum(cell, time, penalised * l1, penalised * l2);
        cell.updated = time;
        cell.squares += gradient * gradient;
        // The constant keeps the first steps short while the residuals are small.
        const double stiffness = inverse_rate * size * std::sqrt(cell.squares + 0.1 * size * size);
        cell.dual += gradient - (stiffness - cell.stiffness) * current[k * count + at];
        cell.stiffness = stiffness;
      }
    }
  }
}

Table online_average(const OnlineModel& model) {
  Table out(model.columns + 1, model.outputs);
  const double time = model.rows_seen + 1;
  for (Index j = 0; j <= model.columns; ++j) {
    const double l1 = j < model.columns ? model.l1 : 0, l2 = j < model.columns ? model.l2 : 0;
    for (Index k = 0; k < model.outputs; ++k) {
      const OnlineCell& cell = model.cells[j * model.outputs + k];
      // An average is never exactly zero, so the last value decides that.
      const bool zero = value_at(cell, time, l1, l2) == 0;
      out(j, k) = zero ? 0 : (cell.sum + pending_sum(cell, time, l1, l2)) / mass(time);
    }
  }
  return out;
}

}  // namespace fastlogit
