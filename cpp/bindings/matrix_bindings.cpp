#include "bindings/common.hpp"
#include "design/categorical.hpp"
#include "design/compact.hpp"
#include "design/distinct_rows.hpp"
#include "objective/predict.hpp"
#include "policy/storage.hpp"

namespace fastlogit::bindings {
namespace {

template <class T>
bool holds(const py::array& array) {
  return py::isinstance<py::array_t<T>>(array) &&
         (array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_);
}

template <class Use>
auto with_float_type(const py::array& array, Use use) {
  if (holds<float>(array)) return use(float{});
  require(holds<double>(array), "values must be aligned float32 or float64");
  return use(double{});
}

DesignHandle dense(const py::array& x, const MaybeDoubles& shift) {
  require(x.ndim() == 2, "X must have two dimensions");
  const Index rows = x.shape(0), columns = x.shape(1), item = x.itemsize();
  const bool rows_adjacent = rows <= 1 || x.strides(0) == item;
  const bool columns_adjacent = columns <= 1 || x.strides(1) == item;
  require(rows_adjacent || columns_adjacent || x.size() == 0,
          "X must be row-major or column-major");
  const bool row_major = columns_adjacent && !(rows_adjacent && rows > columns);
  const double* const origin = checked(shift, columns, "shift");
  return {with_float_type(x,
                          [&]<class T>(T) {
                            return view_dense(
                                static_cast<const T*>(x.data()), rows, columns,
                                x.strides(row_major ? 0 : 1) / item, row_major,
                                std::vector<double>(origin, origin + (origin ? columns : 0)));
                          }),
          x};
}

template <class T>
std::span<const T> span_of(const py::array& array) {
  require(holds<T>(array) && array.ndim() == 1 && (array.flags() & py::array::c_style),
          "indices and codes must be contiguous, and of one supported type");
  return {static_cast<const T*>(array.data()), std::size_t(array.size())};
}

std::optional<DesignHandle> sparse(const py::array& values, const py::array& indices,
                                   const py::array& starts, Index rows, Index columns,
                                   bool by_row) {
  const auto view = [&]<class T, class I>(T, I) -> std::shared_ptr<const DesignMatrix> {
    const SparseArrays<T, I> arrays{
        span_of<T>(values), span_of<I>(indices), span_of<I>(starts), rows, columns, by_row};
    const IndexOrder order = released(1, [&](ThreadPool&) { return check_structure(arrays); });
    const bool usable = order == IndexOrder::sorted || (by_row && order == IndexOrder::unsorted);
    return usable ? view_sparse(arrays) : nullptr;
  };
  const auto matrix = with_float_type(values, [&](auto value) {
    return indices.itemsize() == 4 ? view(value, std::int32_t{}) : view(value, std::int64_t{});
  });
  if (!matrix) return std::nullopt;
  return DesignHandle{matrix, py::make_tuple(values, indices, starts)};
}

template <class Use>
auto with_codes(const py::array& codes, Use use) {
  if (holds<std::int8_t>(codes)) return use(span_of<std::int8_t>(codes));
  if (holds<std::uint8_t>(codes)) return use(span_of<std::uint8_t>(codes));
  if (holds<std::int16_t>(codes)) return use(span_of<std::int16_t>(codes));
  if (holds<std::uint16_t>(codes)) return use(span_of<std::uint16_t>(codes));
  return use(span_of<std::int32_t>(codes));
}

DesignHandle categorical(const py::array& codes, const py::array_t<std::int32_t, kPlain>& lookup,
                         Index columns) {
  require(columns <= std::numeric_limits<std::int32_t>::max(), "a factor has too many columns");
  std::vector<std::int32_t> own(lookup.data(), lookup.data() + lookup.size());
  return {with_codes(codes, [&](auto span) { return view_categorical(span, own, columns); }),
          codes};
}

Doubles tally(const py::array& codes, Index dictionary, const MaybeDoubles& weights) {
  require(dictionary >= 0 && dictionary < std::numeric_limits<std::int32_t>::max(),
          "the dictionary's size is out of range");
  const double* const by_row = checked(weights, codes.size(), "weights");
  return to_array(with_codes(codes, [&]<class Code>(std::span<const Code> span) {
    return released(1, [&](ThreadPool&) { return tally_codes<Code>({span, dictionary}, by_row); });
  }));
}

DesignHandle joined(const std::vector<DesignHandle>& blocks) {
  std::vector<std::shared_ptr<const DesignMatrix>> views;
  py::list arrays;
  for (const DesignHandle& block : blocks) views.push_back(block.view), arrays.append(block.arrays);
  return {join_columns(std::move(views)), arrays};
}

std::optional<DesignHandle> compacted(const DesignHandle& x, const std::optional<Strategy>& forced,
                                      int threads) {
  const auto copy = released(threads, [&](ThreadPool& pool) {
    const Index most = most_compact_entries(*x.view, forced.value_or(Strategy()));
    return most ? compact(*x.view, most, kMostCompactBlocks, pool) : nullptr;
  });
  return copy ? std::optional(DesignHandle{copy, py::none()}) : std::nullopt;
}

py::object merged_rows(const DesignHandle& x, const Doubles& targets, const MaybeDoubles& weights,
                       bool long_fit, const std::optional<Strategy>& forced, int threads) {
  const Index rows = x.view->shape.rows;
  const Outcomes outcomes{checked(targets, rows, "targets"), checked(weights, rows, "weights")};
  const DistinctRows found = released(threads, [&](ThreadPool& pool) {
    const Index most =
        most_merged_rows(*x.view, outcomes.targets, long_fit, forced.value_or(Strategy()));
    return most ? distinct_rows(*x.view, outcomes.targets, outcomes.weights, most, pool)
                : DistinctRows();
  });
  if (found.rows.empty()) return py::none();
  return py::make_tuple(py::array_t<Index>(std::ssize(found.rows), found.rows.data()),
                        to_array(found.weights));
}

py::array_t<bool> dense_columns(const DesignHandle& x) {
  py::array_t<bool> flags(x.view->shape.columns);
  for (Index j = 0; j < flags.size(); ++j) flags.mutable_data()[j] = x.view->is_dense(j);
  return flags;
}

// The total weight, and a table with rows of means, variances, lowest and highest values.
using MomentsTuple = std::pair<double, Doubles>;

MomentsTuple to_tuple(const Moments& found) {
  Doubles table({Index(4), std::ssize(found.mean)});
  double* out = table.mutable_data();
  for (const auto* row : {&found.mean, &found.variance, &found.lowest, &found.highest}) {
    out = std::ranges::copy(*row, out).out;
  }
  return {found.weight, table};
}

Moments from_tuple(const MomentsTuple& tuple, Index columns) {
  Moments found(columns);
  found.weight = tuple.first;
  const double* in = checked(tuple.second, 4 * columns, "moments");
  for (auto* row : {&found.mean, &found.variance, &found.lowest, &found.highest}) {
    std::copy_n(std::exchange(in, in + columns), columns, row->begin());
  }
  return found;
}

MomentsTuple merge_moments(const MomentsTuple& a, const MomentsTuple& b) {
  Moments merged = from_tuple(a, a.second.size() / 4);
  merged.merge(from_tuple(b, a.second.size() / 4));
  return to_tuple(merged);
}

MomentsTuple moments(const DesignHandle& x, const MaybeDoubles& weights, int threads) {
  const Shape shape = x.view->shape;
  const double* const by_row = checked(weights, shape.rows, "weights");
  return to_tuple(
      released(threads, [&](ThreadPool& pool) { return x.view->moments(by_row, pool); }));
}

py::tuple predictions(const DesignHandle& x, const Doubles& coefficients, const Doubles& intercepts,
                      const MaybeDoubles& offsets, const FamilyHandle& handle, Prediction kind,
                      int threads) {
  const Shape shape = x.view->shape;
  const auto& family = handle.family;
  const Index outputs = family->traits.outputs;
  require(kind >= Prediction::scores && kind <= Prediction::log_probabilities, "unknown kind");
  const LinearModel model{*family, checked(coefficients, outputs * shape.columns, "coef_"),
                          checked(intercepts, outputs, "intercept_")};
  const double* const added = checked(offsets, outputs * shape.rows, "offset");
  Doubles out({shape.rows, prediction_width(*family, kind)});
  double* const data = out.mutable_data();
  const bool finite = released(
      threads, [&](ThreadPool& pool) { return predict(*x.view, model, added, kind, data, pool); });
  return py::make_tuple(out, finite);
}

}  // namespace

void bind_matrix(py::module_& module) {
  py::enum_<Prediction>(module, "Prediction", py::module_local())
      .value("scores", Prediction::scores)
      .value("probabilities", Prediction::probabilities)
      .value("log_probabilities", Prediction::log_probabilities);
  py::class_<DesignHandle>(module, "DesignMatrix", py::module_local())
      .def_property_readonly("factors", [](const DesignHandle& x) { return x.view->shape.factors; })
      .def("dense_columns", dense_columns)
      .def("compacted", compacted, "strategy"_a, "threads"_a)
      .def("merged_rows", merged_rows, "targets"_a, "weights"_a, "long_fit"_a, "strategy"_a,
           "threads"_a)
      .def("moments", moments, "weights"_a, "threads"_a)
      .def("predict", predictions, "coef"_a, "intercept"_a, "offsets"_a, "family"_a, "kind"_a,
           "threads"_a);
  module.def("dense", dense, "x"_a, "shift"_a = py::none());
  module.def("sparse", sparse, "values"_a, "indices"_a, "starts"_a, py::kw_only(), "rows"_a,
             "columns"_a, "by_row"_a);
  module.def("categorical", categorical, "codes"_a, "lookup"_a, "columns"_a);
  module.def("tally", tally, "codes"_a, "dictionary"_a, "weights"_a);
  module.def("join_columns", joined, "blocks"_a);
  module.def("merge_moments", merge_moments, "a"_a, "b"_a);
}

}  // namespace fastlogit::bindings
