#include "solvers/online/online_batch.hpp"

#include "simd/simd.hpp"

namespace fastlogit {

OnlineBatch::OnlineBatch(const OnlineModel& model, const Rows& rows)
    : model_(model),
      source_(rows),
      // Enough to repay a hand-over between threads, and little enough for the second cache.
      room_(std::max<Index>(16384 / model.outputs, 256)) {
  for (Index j = 0; j < model.columns; ++j) {
    if (model.centre[j] != 0) centred_.push_back(j);
  }
  const Index most = room_ + 2 * model.columns + 1 + simd::kWidth + kLookAhead;
  columns_.reserve(most);
  values_.reserve(most);
}

// Centred columns, which were mostly non-zero anyway, have fixed places at the front.
Index OnlineBatch::read_centred(Index row, Index upcoming, Index* columns, double* values) {
  Index count = 0;
  for (const Index j : centred_) columns[count] = j, values[count++] = -model_.centre[j];
  const Index end = count + source_.x->read_row(row, upcoming, columns + count, values + count);
  if (centred_.empty()) return end;
  for (Index at = count; at < end; ++at) {
    if (model_.centre[columns[at]] != 0) {
      values[std::ranges::lower_bound(centred_, columns[at]) - centred_.begin()] += values[at];
    } else {
      columns[count] = columns[at];
      values[count++] = values[at];
    }
  }
  return count;
}

Selection OnlineBatch::fill(Selection order) {
  taken_.clear();
  Index end = 0;
  for (; !order.empty() && end < room_ && std::ssize(taken_) < room_; order = order.subspan(1)) {
    const Index row = order[0], upcoming = order[std::min<std::size_t>(8, order.size() - 1)];
    simd::prefetch(source_.outcomes.targets + upcoming, 0);
    Index* const columns = &columns_[end];
    double* const values = &values_[end];
    Index count = 0;
    if (model_.intercept) columns[0] = model_.columns, values[count++] = 1;
    count += read_centred(row, upcoming, columns + count, values + count);
    if (count > 0) {
      std::fill_n(columns + count, simd::kWidth, Index(columns[count - 1]));
      std::fill_n(values + count, simd::kWidth, double(values[count - 1]));
    }
    end += round_up(count, simd::kWidth);
    taken_.push_back(
        {columns, values, count, source_.outcomes.targets[row], source_.outcomes.weight(row)});
  }
  std::fill_n(&columns_[end], kLookAhead, 0);
  return order;
}

}  // namespace fastlogit
