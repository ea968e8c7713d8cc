#include "design/groups.hpp"

#include <numeric>

namespace fastlogit {

SortedRows::SortedRows(Factor factor) : rows(factor.codes.size()), starts(factor.levels + 2) {
  for (const Index code : factor.codes) ++starts[code + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Index row = 0; const Index code : factor.codes) rows[starts[code + 1]++] = row++;
  starts.pop_back();
}

void drop_constant_levels(std::span<const Factor> factors, const double* shares, bool* kept,
                          ThreadPool& pool) {
  struct Counts {
    Index events = 0, others = 0;
    bool constant() const { return (events == 0) != (others == 0); }
  };
  const Index count = std::ssize(factors), rows = std::ssize(factors[0].codes);
  std::vector<std::vector<Counts>> counts(count);
  const auto add = [&](Index f, Index row, Index times) -> Counts& {
    Counts& own = counts[f][factors[f].codes[row]];
    own.events += times * (shares[row] > 0), own.others += times * (shares[row] < 1);
    return own;
  };
  pool.run(count, [&](Index f) {
    counts[f].resize(factors[f].levels);
    for (Index row = 0; row < rows; ++row) add(f, row, kept[row]);
  });

  // A queue of levels, since a long chain of them would take as many rounds over all the rows.
  std::vector<std::pair<Index, Index>> queue;
  for (Index f = 0; f < count; ++f) {
    for (Index level = 0; level < factors[f].levels; ++level) {
      if (counts[f][level].constant()) queue.emplace_back(f, level);
    }
  }
  // Each level's rows as a linked list, which costs far less to make than sorting them does.
  std::vector<std::vector<Index>> last(count), previous(count);
  const auto link = [&](Index f) {
    last[f].assign(factors[f].levels, -1);
    previous[f].reserve(rows);
    for (Index row = 0; row < rows; ++row)
      previous[f].push_back(std::exchange(last[f][factors[f].codes[row]], row));
  };
  for (std::size_t next = 0; next < queue.size(); ++next) {
    if (next % 4096 == 0) pool.checkpoint();
    const auto [f, level] = queue[next];
    if (last[f].empty()) link(f);
    for (Index row = last[f][level]; row >= 0; row = previous[f][row]) {
      if (!std::exchange(kept[row], false)) continue;
      for (Index g = 0; g < count; ++g) {
        const bool known = counts[g][factors[g].codes[row]].constant();
        if (add(g, row, -1).constant() && !known) queue.emplace_back(g, factors[g].codes[row]);
      }
    }
  }
}

bool is_plainly_connected(Factor first, Factor second, const double* shares) {
  constexpr int kMostPasses = 6;
  constexpr std::uint8_t kReached = 1, kReaches = 2, kBoth = 3;  // the first row's level
  std::vector<std::uint8_t> flags(first.levels + second.levels);
  std::uint8_t *const ours = flags.data(), *const theirs = ours + first.levels;
  theirs[second.codes[0]] = kBoth;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    for (std::size_t row = 0; row < first.codes.size(); ++row) {
      std::uint8_t &a = ours[first.codes[row]], &b = theirs[second.codes[row]];
      if (a == b) continue;
      const int event = shares[row] > 0, other = shares[row] < 1;
      b |= a & (event * kReached + other * kReaches);
      a |= b & (event * kReaches + other * kReached);
    }
    if (std::ranges::count(flags, kBoth) == std::ssize(flags)) return true;
  }
  return false;
}

}  // namespace fastlogit
