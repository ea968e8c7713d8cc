#include "bindings/common.hpp"
#include "solvers/online.hpp"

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
           const Doubles& size, double rate, double damping, bool intercept, const MatrixHandle& x,
           const Doubles& targets, const MaybeDoubles& weights, std::optional<std::uint64_t> seed,
           int threads) {
  OnlineModel model = view_model(cells, rows_seen, l1, l2);
  const Shape shape = x.view->shape;
  require(shape.columns == model.columns, "X does not match the model");
  model.centre = checked(centre, model.columns, "centre");
  model.size = checked(size, model.columns, "size");
  model.rate = rate;
  model.damping = damping;
  model.intercept = intercept;
  const Rows rows{x.view, checked(targets, shape.rows, "targets"),
                  checked(weights, shape.rows, "weights")};
  released(threads, [&](Team& team) { online_epoch(model, rows, seed, team); });
}

}  // namespace

void bind_online(py::module_& module) {
  module.attr("online_cell_size") = kCellSize;
  module.def("online_epoch", epoch);
  module.def("online_values", [](Doubles cells, double rows_seen, double l1, double l2) {
    const OnlineValues values = online_values(view_model(cells, rows_seen, l1, l2));
    return std::pair(to_transposed(values.latest), to_transposed(values.averaged));
  });
  module.def("online_assign", [](Doubles cells, double rows_seen, double l1, double l2,
                                 const Doubles& latest, const Doubles& averaged) {
    OnlineModel model = view_model(cells, rows_seen, l1, l2);
    const auto table = [&](const Doubles& values) {
      const Index width = model.columns + 1;
      return Table::Map(checked(values, width * model.outputs, "values"), width, model.outputs);
    };
    online_assign(model, {table(latest), table(averaged)});
  });
}

}  // namespace fastlogit::bindings
