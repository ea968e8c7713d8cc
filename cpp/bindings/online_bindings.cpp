#include "bindings/common.hpp"
#include "solvers/online/online.hpp"

namespace fastlogit::bindings {
namespace {

constexpr Index kCellSize = sizeof(OnlineCell) / sizeof(double);

OnlineModel view_model(Doubles& cells, double rows_seen, double l1, double l2) {
  require(cells.ndim() == 3 && cells.shape(0) >= 1 && cells.shape(1) >= 1 &&
              cells.shape(2) == kCellSize,
          "cells has the wrong shape");
  return {cells.shape(0) - 1,
          cells.shape(1),
          reinterpret_cast<OnlineCell*>(cells.mutable_data()),
          rows_seen,
          nullptr,
          nullptr,
          0,
          l1,
          l2,
          0,
          false};
}

void epoch(Doubles cells, double rows_seen, double l1, double l2, const Doubles& centre,
           const Doubles& size, double rate, double damping, bool intercept,
           const FamilyHandle& family, const DesignHandle& x, const Doubles& targets,
           const MaybeDoubles& weights, std::optional<std::uint64_t> seed, int threads) {
  OnlineModel model = view_model(cells, rows_seen, l1, l2);
  const Shape shape = x.view->shape;
  require(shape.columns == model.columns, "X does not match the model");
  model.centre = checked(centre, model.columns, "centre");
  model.size = checked(size, model.columns, "size");
  require(family.family->traits.outputs == model.outputs, "the family does not match the model");
  model.rate = rate;
  model.damping = damping;
  model.intercept = intercept;
  const Rows rows{
      x.view, {checked(targets, shape.rows, "targets"), checked(weights, shape.rows, "weights")}};
  released(threads,
           [&](ThreadPool& pool) { online_epoch(model, *family.family, rows, seed, pool); });
}

std::pair<Doubles, Doubles> values(Doubles cells, double rows_seen, double l1, double l2) {
  const OnlineValues found = online_values(view_model(cells, rows_seen, l1, l2));
  return {to_transposed(found.latest), to_transposed(found.averaged)};
}

void assign(Doubles cells, double rows_seen, double l1, double l2, const Doubles& latest,
            const Doubles& averaged) {
  OnlineModel model = view_model(cells, rows_seen, l1, l2);
  const auto table = [&](const Doubles& given) {
    const Index width = model.columns + 1;
    return Matrix::Map(checked(given, width * model.outputs, "values"), width, model.outputs);
  };
  online_assign(model, {table(latest), table(averaged)});
}

}  // namespace

void bind_online(py::module_& module) {
  module.attr("online_cell_size") = kCellSize;
  module.def("online_epoch", epoch, "cells"_a, "rows_seen"_a, "l1"_a, "l2"_a, py::kw_only(),
             "centre"_a, "size"_a, "rate"_a, "damping"_a, "intercept"_a, "family"_a, "x"_a,
             "targets"_a, "weights"_a, "seed"_a, "threads"_a);
  module.def("online_values", values, "cells"_a, "rows_seen"_a, "l1"_a, "l2"_a);
  module.def("online_assign", assign, "cells"_a, "rows_seen"_a, "l1"_a, "l2"_a, "latest"_a,
             "averaged"_a);
}

}  // namespace fastlogit::bindings
