#include "objective/null_space.hpp"

namespace fastlogit {

// A group is one column's coefficient in every output.

void NullSpace::remove_from(Vector& vector) const {
  if (empty()) return;
  const ParameterLayout layout = problem_.layout;
  const Index pieces = count_parts(double(vector.size()), 16384);
  problem_.pool.run(pieces, [&](Index number) {
    const Range columns = piece(layout.width(), pieces, number);
    auto table = layout.table(vector);
    auto own = table.middleRows(columns.begin, columns.size());
    const Vector mean = own.rowwise().sum() / double(layout.outputs);
    own.colwise() -= mean;
  });
}

std::vector<Indices> NullSpace::groups_within(Selection coordinates) const {
  const ParameterLayout layout = problem_.layout;
  std::vector<Indices> groups;
  if (empty()) return groups;
  for (const Index first : coordinates) {
    if (layout.output_of(first) > 0) break;
    Indices group;
    group.reserve(layout.outputs);
    for (Index k = 0; k < layout.outputs; ++k) {
      const Index wanted = layout.coordinate(k, layout.column_of(first));
      const auto found = std::ranges::lower_bound(coordinates, wanted);
      if (found == coordinates.end() || *found != wanted) break;
      group.push_back(found - coordinates.begin());
    }
    if (std::ssize(group) == layout.outputs) groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace fastlogit
