#include "design/compact.hpp"

#include <numeric>
#include <optional>

#include "design/categorical.hpp"
#include "runtime/random.hpp"

namespace fastlogit {
namespace {

enum class BlockKind { codes, dense, sparse };

struct ColumnRun {
  BlockKind kind;
  Range columns;
  Index entries;
};

void append(std::vector<ColumnRun>& runs, ColumnRun run) {
  if (run.kind == BlockKind::codes || runs.empty() || runs.back().kind != run.kind)
    return runs.push_back(run);
  runs.back().columns.end = run.columns.end, runs.back().entries += run.entries;
}

// What the non-zeros of some rows say of each column.
struct ColumnUse {
  struct Column {
    std::int32_t count = 0;
    std::int32_t next = std::numeric_limits<std::int32_t>::max();  // that shares a row with it
    bool only_ones = true;
  };
  std::vector<Column> columns;

  ColumnUse(Index count, const Compressed& rows) : columns(count) {
    const std::int32_t* const indices = rows.indices.data();
    for (std::size_t row = 0; row + 1 < rows.starts.size(); ++row) {
      for (Index at = rows.starts[row], end = rows.starts[row + 1]; at < end; ++at) {
        Column& own = columns[indices[at]];
        ++own.count;
        own.only_ones &= rows.values[at] == 1;
        if (at + 1 < end) own.next = std::min(own.next, indices[at + 1]);
      }
    }
  }

  void merge(const ColumnUse& other) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      columns[j] = {columns[j].count + other.columns[j].count,
                    std::min(columns[j].next, other.columns[j].next),
                    columns[j].only_ones && other.columns[j].only_ones};
    }
  }

  // Codes cost as much for a row without an entry, so they are for runs in which many have one.
  std::vector<ColumnRun> runs(Index rows) const {
    constexpr Index kRowsPerCodedEntry = 6, kRowsPerDenseEntry = 3, kEntriesPerCut = 8;
    std::vector<ColumnRun> found;
    for (Index first = 0, end; first < std::ssize(columns); first = end) {
      Index entries = 0, limit = std::ssize(columns);
      for (end = first; end < limit && columns[end].only_ones; ++end) {
        entries += columns[end].count;
        limit = std::min<Index>(limit, columns[end].next);
      }
      if (end == first) entries = columns[end++].count;
      const bool is_coded = end - first > 1 && entries * kRowsPerCodedEntry >= rows;
      const BlockKind kind = is_coded ? BlockKind::codes
                             : entries * kRowsPerDenseEntry >= rows * (end - first)
                                 ? BlockKind::dense
                                 : BlockKind::sparse;
      append(found, {kind, {first, end}, entries});
    }
    // A sparse block costs for each row too, so a few full columns are not worth cutting one.
    std::vector<ColumnRun> joined;
    for (std::size_t r = 0; r < found.size(); ++r) {
      const bool cuts = r > 0 && r + 1 < found.size() && found[r - 1].kind == BlockKind::sparse &&
                        found[r + 1].kind == BlockKind::sparse &&
                        found[r].entries < kEntriesPerCut * rows;
      append(joined,
             {cuts ? BlockKind::sparse : found[r].kind, found[r].columns, found[r].entries});
    }
    return joined;
  }
};

// A view that keeps its memory alive.
template <class Memory>
std::shared_ptr<const DesignMatrix> owning(std::shared_ptr<const DesignMatrix> view,
                                           Memory memory) {
  const auto both =
      std::make_shared<std::pair<Memory, decltype(view)>>(std::move(memory), std::move(view));
  return {both, both->second.get()};
}

// The memory of one run, which parts of the rows fill side by side.
struct BlockBuilder {
  BlockBuilder(ColumnRun run, Index rows) : run(run), rows(rows), stride(round_up(rows, 8)) {
    if (run.kind == BlockKind::dense) values.reserve(stride * run.columns.size());
    if (run.kind == BlockKind::codes) indices.reserve(rows);
    if (run.kind != BlockKind::sparse) return;
    values.reserve(run.entries + 1), indices.reserve(run.entries + 1), starts.reserve(rows + 1);
    starts[0] = 0;
  }

  // Takes each row's entries from its cursor on. `filled` counts the run's entries in earlier rows.
  void fill(const Compressed& part, Index first_row, std::int64_t* cursors, Index filled) const {
    const Index count = std::ssize(part.starts) - 1, origin = run.columns.begin,
                end = run.columns.end;
    for (Index j = 0; run.kind == BlockKind::dense && j < run.columns.size(); ++j)
      std::fill_n(&values[j * stride + first_row], count, 0.0);
    for (Index i = 0, row = first_row; i < count; ++i, ++row) {
      std::int64_t& at = cursors[i];
      const auto inside = [&] { return at < part.starts[i + 1] && part.indices[at] < end; };
      switch (run.kind) {
        case BlockKind::codes:
          indices[row] = inside() ? std::int32_t(part.indices[at++] - origin) : -1;
          break;
        case BlockKind::dense:
          for (; inside(); ++at)
            values[(part.indices[at] - origin) * stride + row] = part.values[at];
          break;
        case BlockKind::sparse:
          for (; inside(); ++at, ++filled)
            indices[filled] = std::int32_t(part.indices[at] - origin),
            values[filled] = part.values[at];
          starts[row + 1] = std::int32_t(filled);
      }
    }
  }

  std::shared_ptr<const DesignMatrix> view() const {
    const Index width = run.columns.size();
    if (run.kind == BlockKind::dense)
      return view_dense<double>(values.data(), rows, width, stride, false);
    if (run.kind == BlockKind::sparse) {
      const auto size = std::size_t(run.entries);
      return view_sparse<double, std::int32_t>({{values.data(), size},
                                                {indices.data(), size},
                                                {starts.data(), std::size_t(rows + 1)},
                                                rows,
                                                width,
                                                true});
    }
    std::vector<std::int32_t> lookup(width + 1);
    std::iota(lookup.begin(), lookup.end(), -1);
    return view_categorical<std::int32_t>({indices.data(), std::size_t(rows)}, std::move(lookup),
                                          width);
  }

  ColumnRun run;
  Index rows, stride;
  Buffer<double> values;
  Buffer<std::int32_t> indices, starts;
};

}  // namespace

RowSample::RowSample(const DesignMatrix& x, Index wanted) {
  constexpr Index kRun = 8;  // neighbouring rows, which any order of X reads together
  const Index rows = x.shape.rows, runs = std::max<Index>(std::min(wanted, rows) / kRun, 1);
  Compressed sample{{0}, {}, {}};
  for (Index number = 0; number < runs; ++number) {
    const Range stretch = piece(rows, runs, number);
    const Index first = stretch.begin + Index(random_unit(number) *
                                              double(std::max<Index>(stretch.size() - kRun, 0)));
    x.append_rows({first, std::min(first + kRun, rows)}, sample);
  }
  const Index count = std::ssize(sample.starts) - 1;
  const auto found = ColumnUse(x.shape.columns, sample).runs(count);
  entries = double(sample.values.size()) / double(count), coded = 0, blocks = std::ssize(found);
  for (const ColumnRun& run : found)
    coded += run.kind == BlockKind::codes ? double(run.entries) / double(count) : 0;
}

std::shared_ptr<const DesignMatrix> compact(const DesignMatrix& x, Index most_entries,
                                            Index most_blocks, ThreadPool& pool) {
  const Index rows = x.shape.rows, columns = x.shape.columns;
  // Columns stream from memory only in runs of rows. One such run must not pass the limit by far.
  const Index run = std::clamp<Index>(most_entries / columns, 1, 8 * x.shortest_run());
  const Index count = count_parts(double(x.shape.stored), 2e5 + 8 * double(columns),
                                  std::clamp<Index>(rows / run, std::min<Index>(rows, 2), 64));
  std::vector<Compressed> parts(count, Compressed{{0}, {}, {}});
  std::vector<std::optional<ColumnUse>> uses(count);
  std::atomic<Index> entries = 0;
  pool.run(count, [&](Index number) {
    const Range mine = piece(rows, count, number);
    Compressed& own = parts[number];
    own.starts.reserve(mine.size() + 1);
    // The first rows tell how much room the others need.
    const Index step = std::max(ceil_div(mine.size(), 8), run),
                room = ceil_div(mine.size(), step) + 1;
    for (Index first = mine.begin; first < mine.end; first += step) {
      pool.checkpoint();
      const Index before = own.starts.back();
      if (entries <= most_entries) x.append_rows({first, std::min(first + step, mine.end)}, own);
      if ((entries += own.starts.back() - before) > most_entries) return;
      if (first == mine.begin)
        own.indices.reserve(room * own.indices.size()),
            own.values.reserve(room * own.values.size());
    }
    uses[number].emplace(columns, own);
  });
  if (entries > most_entries) return nullptr;
  ColumnUse whole = *uses[0];
  for (Index number = 1; number < count; ++number) whole.merge(*uses[number]);
  std::vector<ColumnRun> runs = whole.runs(rows);
  if (std::ssize(runs) > most_blocks) runs = {{BlockKind::sparse, {0, columns}, entries}};

  std::vector<BlockBuilder> builders;
  std::vector<Indices> before(runs.size(), Indices(count + 1));  // each run's entries, by part
  for (std::size_t r = 0; r < runs.size(); ++r) {
    builders.emplace_back(runs[r], rows);
    for (Index number = 0; number < count && runs[r].kind == BlockKind::sparse; ++number) {
      before[r][number + 1] = before[r][number];
      for (Index j = runs[r].columns.begin; j < runs[r].columns.end; ++j)
        before[r][number + 1] += uses[number]->columns[j].count;
    }
  }
  pool.run(count, [&](Index number) {
    pool.checkpoint();
    const Compressed own = std::move(parts[number]);
    std::vector<std::int64_t> cursors = own.starts;
    for (std::size_t r = 0; r < runs.size(); ++r)
      builders[r].fill(own, piece(rows, count, number).begin, cursors.data(), before[r][number]);
  });
  std::vector<std::shared_ptr<const DesignMatrix>> views;
  for (const BlockBuilder& builder : builders) views.push_back(builder.view());
  return owning(join_columns(std::move(views)), std::move(builders));
}

}  // namespace fastlogit
