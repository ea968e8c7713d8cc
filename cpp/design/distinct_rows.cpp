#include "design/distinct_rows.hpp"

#include <cmath>

#include "runtime/random.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// A hash table of rows, each followed by its target and padded with zeros to whole vectors.
class RowTable {
 public:
  explicit RowTable(Index columns)
      : stride_(round_up(columns + 1, kWidth)), slots_(1024, -1), keys_(stride_) {
    for (Index j = 0; j < stride_; ++j) keys_[j] = std::uint64_t(random_unit(j) * 0x1p63) | 1;
  }

  DistinctRows found;

  Index size() const { return std::ssize(found.rows); }

  [[gnu::flatten]] void add(const DesignMatrix& x, Selection rows, const double* targets,
                            const double* weights) {
    const Index count = std::ssize(rows), width = x.shape.columns;
    if (columns_.empty()) columns_ = all_indices(width);
    const Lines<double> lines{batch_.zeros(count * stride_), count, width, stride_};
    x.gather(rows, columns_, lines);
    for (Index i = 0; i < count; ++i) lines[i][width] = targets[rows[i]];
    // The hashes come first, so that their slots can be fetched side by side.
    std::uint64_t* const hashes = batch_hashes_.reserve(count);
    for (Index i = 0; i < count; ++i)
      prefetch(&slots_[(hashes[i] = hash(lines[i])) & (slots_.size() - 1)], 0);
    for (Index i = 0; i < count; ++i) {
      const double weight = weights ? weights[rows[i]] : 1;
      if (weight > 0) insert(lines[i], hashes[i], rows[i], weight);
    }
  }

  void merge(const RowTable& other) {
    for (Index k = 0; k < other.size(); ++k)
      insert(&other.values_[k * stride_], other.hashes_[k], other.found.rows[k],
             other.found.weights[k]);
  }

 private:
  FASTLOGIT_INLINE std::uint64_t hash(const double* row) const {
    std::uint64_t total = 0;
    for (Index j = 0; j < stride_; ++j) {
      const auto bits = std::bit_cast<std::uint64_t>(row[j]);
      total += (bits ^ (bits >> 37)) * keys_[j];  // whole numbers differ only in their top bits
    }
    total = (total ^ (total >> 32)) * 0x9e3779b97f4a7c15;
    return total >> 32;
  }

  FASTLOGIT_INLINE bool equal(const double* a, const double* b) const {
    std::uint64_t differences = 0;
    for (Index j = 0; j < stride_; ++j)
      differences |= std::bit_cast<std::uint64_t>(a[j]) ^ std::bit_cast<std::uint64_t>(b[j]);
    return differences == 0;
  }

  FASTLOGIT_INLINE void insert(const double* values, std::uint64_t code, Index row, double weight) {
    std::size_t slot = code & (slots_.size() - 1);
    for (Index k; (k = slots_[slot]) >= 0; slot = (slot + 1) & (slots_.size() - 1)) {
      if (hashes_[k] == code && equal(&values_[k * stride_], values))
        return void(found.weights[k] += weight);
    }
    slots_[slot] = std::int32_t(size());
    values_.insert(values_.end(), values, values + stride_);
    hashes_.push_back(std::uint32_t(code)), found.rows.push_back(row),
        found.weights.push_back(weight);
    if (4 * size() > std::ssize(slots_)) grow();
  }

  [[gnu::noinline]] void grow() {
    slots_.assign(4 * slots_.size(), -1);
    for (Index k = 0; k < size(); ++k) {
      std::size_t slot = hashes_[k] & (slots_.size() - 1);
      while (slots_[slot] >= 0) slot = (slot + 1) & (slots_.size() - 1);
      slots_[slot] = std::int32_t(k);
    }
  }

  Index stride_;
  std::vector<std::int32_t> slots_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::uint32_t> hashes_;
  std::vector<double> values_;
  Indices columns_;
  Buffer<double> batch_;
  Buffer<std::uint64_t> batch_hashes_;
};

}  // namespace

double estimated_distinct_rows(const DesignMatrix& x, const double* targets) {
  const Index rows = x.shape.rows, count = std::min(rows, Index(4 * std::sqrt(double(rows))));
  Indices sample(count);
  for (Index i = 0; i < count; ++i) {
    const Range stretch = piece(rows, count, i);
    sample[i] = stretch.begin + Index(random_unit(i) * double(stretch.size()));
  }
  RowTable table(x.shape.columns);
  table.add(x, sample, targets, nullptr);
  // The rows met once and twice tell how many were not met (Chao 1984).
  const auto once = double(std::ranges::count(table.found.weights, 1.0)),
             twice = double(std::ranges::count(table.found.weights, 2.0));
  return double(table.size()) + once * (once - 1) / (2 * (twice + 1));
}

DistinctRows distinct_rows(const DesignMatrix& x, const double* targets, const double* weights,
                           Index most, ThreadPool& pool) {
  constexpr Index kBatch = 256;
  // Each part meets most of the distinct rows, which must then be merged.
  const Index rows = x.shape.rows,
              parts = count_parts(double(rows), 1 << 14, rows > 1 << 20 ? 4 : 2);
  std::vector<std::unique_ptr<RowTable>> tables(parts);
  std::atomic<bool> too_many = false;
  pool.run(parts, [&](Index number) {
    RowTable& table = *(tables[number] = std::make_unique<RowTable>(x.shape.columns));
    const Range mine = piece(rows, parts, number);
    for (Index first = mine.begin; first < mine.end && !too_many; first += kBatch) {
      pool.checkpoint();
      table.add(x, indices_in({first, std::min(first + kBatch, mine.end)}), targets, weights);
      if (table.size() > most) too_many = true;
    }
  });
  for (Index number = 1; number < parts && !too_many; ++number) {
    tables[0]->merge(*tables[number]);
    too_many = tables[0]->size() > most;
  }
  return too_many ? DistinctRows() : std::move(tables[0]->found);
}

}  // namespace fastlogit
