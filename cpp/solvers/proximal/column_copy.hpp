#pragma once

#include "objective/row_loss.hpp"

namespace fastlogit {

// A contiguous copy of some of X's columns. Few of them are ever idle, as every pass reads all.
class ColumnCopy {
 public:
  ColumnCopy(const RowLoss& whole, Index room)
      : whole_(whole), layout_(whole.problem.layout), room_(room), held_(layout_.columns) {}

  const Indices& columns() const { return columns_; }
  bool holds(Index coordinate) const {
    const Index column = layout_.column_of(coordinate);
    return column == layout_.columns || held_[column];
  }

  // Takes the columns of these coordinates, and returns all that it then holds; or null, if there
  // is no room. Earlier views lose their meaning.
  std::shared_ptr<const DesignMatrix> take(Indices wanted) {
    for (Index& at : wanted) at = layout_.column_of(at);
    std::ranges::sort(wanted);
    wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
    std::erase(wanted, layout_.columns);
    if (std::ssize(wanted) > room_) return nullptr;

    const Index n = whole_.problem.shape.rows, stride = round_up(n, 8);
    double* const copy = copy_.reserve(room_ * stride);
    const auto is_new = [&](Index column) { return !held_[column]; };
    const Index with_idle = std::ssize(columns_) + std::ranges::count_if(wanted, is_new);
    if (with_idle > std::min(room_, std::ssize(wanted) + std::ssize(wanted) / kWantedPerIdle)) {
      // The last columns fill the places of idle ones.
      for (Index place = std::ssize(columns_) - 1; place >= 0; --place) {
        if (std::ranges::binary_search(wanted, columns_[place])) continue;
        held_[columns_[place]] = false;
        const Index last = std::ssize(columns_) - 1;
        if (place < last) std::copy_n(copy + last * stride, n, copy + place * stride);
        columns_[place] = columns_[last];
        columns_.pop_back();
      }
    }
    const Index first = std::ssize(columns_);
    std::ranges::copy_if(wanted, std::back_inserter(columns_), is_new);
    for (const Index column : wanted) held_[column] = true;
    const Index count = std::ssize(columns_);
    whole_.rows.x->copy_columns(Selection(columns_).subspan(first),
                                {copy + first * stride, count - first, n, stride},
                                whole_.problem.pool);
    whole_.problem.passes += double(count - first) / double(layout_.columns);
    return view_dense<double>(copy, n, count, stride, false);
  }

 private:
  static constexpr Index kWantedPerIdle = 8;  // that may stay, in case they are wanted again

  const RowLoss& whole_;
  const ParameterLayout layout_;
  const Index room_;
  Indices columns_;
  std::vector<bool> held_;
  Buffer<double> copy_;
};

}  // namespace fastlogit
