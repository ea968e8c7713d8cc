#include "objective/row_selection.hpp"

#include <cmath>
#include <functional>

#include "runtime/random.hpp"

namespace fastlogit {

RowSelection select_rows(Index rows, const double* weights, Index length, Index every) {
  std::vector<Range> runs;
  Index weighted = 0, kept = 0;
  for (Index first = 0, seen = 0, chosen = 0; first < rows; first += length) {
    const Range run{first, std::min(first + length, rows)};
    if (weights && std::all_of(weights + run.begin, weights + run.end, std::logical_not{}))
      continue;
    weighted += run.size();
    if (seen == 0) chosen = Index(random_unit(first) * double(every));
    if (seen == chosen) runs.push_back(run), kept += run.size();
    if (++seen == every) seen = 0;
  }
  return {std::move(runs), double(kept) / double(std::max<Index>(rows, 1)),
          kept ? double(weighted) / double(kept) : 1};
}

std::vector<Range> spaced_runs(std::span<const Range> runs, Index length, double share) {
  std::vector<Range> taken;
  const auto taken_before = [=](Index number) { return std::round(double(number) * share); };
  for (const Range run : runs) {
    for (Index number = run.begin / length; number * length < run.end; ++number) {
      if (taken_before(number + 1) > taken_before(number))
        taken.push_back(intersection(run, {number * length, (number + 1) * length}));
    }
  }
  return taken;
}

}  // namespace fastlogit
