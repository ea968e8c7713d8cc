#include "bindings/common.hpp"
#include "objective/stream_loss.hpp"
#include "solvers/cost_model.hpp"

namespace fastlogit::bindings {
namespace {

using RequestTuple = std::tuple<std::vector<Indices>, double, bool, MaybeDoubles>;

Scaling read_scaling(const Doubles& table, Index columns, Index outputs) {
  require(outputs >= 1 && outputs <= kMostOutputs, "too few or too many outputs");
  require(columns >= 0 && columns < table.size(), "scaling does not match the columns");
  const auto rows = Table::Map(checked(table, 3 * (columns + 1), "scaling"), columns + 1, 3);
  return {rows.col(0), rows.col(1), rows.col(2)};
}

Problem in_memory(const MatrixHandle& x, const Doubles& targets, const MaybeDoubles& weights,
                  const MaybeDoubles& offsets, Index outputs, const Doubles& scaling) {
  const Shape shape = x.view->shape;
  return {shape,
          outputs,
          read_scaling(scaling, shape.columns, outputs),
          {x.view, checked(targets, shape.rows, "targets"), checked(weights, shape.rows, "weights"),
           checked(offsets, outputs * shape.rows, "offset")},
          py::make_tuple(x.arrays, targets, weights, offsets),
          {}};
}

Problem streamed(py::function pass, Index rows, Index columns, Index stored, bool sparse,
                 Index outputs, const Doubles& scaling) {
  require(rows >= 1 && stored >= 0, "a stream needs rows");
  const Shape shape{rows, columns, stored, sparse ? Storage::sparse : Storage::row_major};
  return {shape, outputs, read_scaling(scaling, columns, outputs), {}, {}, std::move(pass)};
}

Sums call_pass(const Problem& problem, const Vector& theta,
               const std::optional<CurvatureRequest>& request) {
  const WithGil acquired;
  std::optional<RequestTuple> asked;
  if (request) {
    asked = {request->blocks, request->rows, request->precise,
             request->along.empty() ? MaybeDoubles() : to_array(request->along)};
  }
  const auto [loss, gradient, tables] =
      call_python(problem.pass, to_array(theta), asked)
          .cast<std::tuple<double, Doubles, std::vector<Doubles>>>();
  Sums sums{loss, Vector::Map(checked(gradient, problem.size(), "gradient"), problem.size()), {}};
  if (!request) return sums;
  require(tables.size() == std::max<std::size_t>(request->blocks.size(), 1),
          "wrong number of tables");
  for (std::size_t b = 0; b < tables.size(); ++b) {
    const Index rows = request->blocks.empty() ? problem.size() : std::ssize(request->blocks[b]);
    const Index columns = !request->blocks.empty() ? rows : request->along.empty() ? 2 : 1;
    sums.curvature.emplace_back(
        Table::Map(checked(tables[b], rows * columns, "curvature"), rows, columns));
  }
  return sums;
}

py::tuple sums(const Problem& problem, const Doubles& theta,
               const std::optional<RequestTuple>& asked, int threads) {
  const Vector point = Vector::Map(checked(theta, problem.size(), "theta"), problem.size());
  std::optional<CurvatureRequest> request;
  if (asked) {
    request = {std::get<0>(*asked), std::get<1>(*asked), std::get<2>(*asked)};
    if (const double* along = checked(std::get<3>(*asked), problem.size(), "vector")) {
      require(request->blocks.empty(), "a product takes no blocks");
      request->along.assign(along, along + problem.size());
    }
    require(request->rows > 0, "a sample needs rows");
    for (const Indices& block : request->blocks) {
      require(!block.empty() && block.front() >= 0 && block.back() < problem.size() &&
                  std::ranges::adjacent_find(block, std::greater_equal{}) == block.end(),
              "a block must hold rising coordinates");
      require(std::ssize(block) <= kLargestHessian, "a block is too large");
    }
  }
  const Sums found = released(threads, [&](Team& team) {
    const auto loss = problem.make_loss(team);
    Sums out;
    if (request) loss->expect(*request);
    out.loss = loss->evaluate(point, out.gradient);
    if (request) out.curvature = loss->curvature(*request);
    return out;
  });
  py::list tables;
  for (const Table& table : found.curvature) tables.append(to_transposed(table));
  return py::make_tuple(found.loss, to_array(found.gradient), tables);
}

}  // namespace

std::unique_ptr<Loss> Problem::make_loss(Team& team) const {
  if (rows.x) return std::make_unique<RowLoss>(rows, outputs, scaling, team);
  return std::make_unique<StreamLoss>(std::bind_front(call_pass, std::cref(*this)), shape, outputs,
                                      scaling, team);
}

void bind_problem(py::module_& module) {
  py::class_<Problem>(module, "Problem", py::module_local()).def("sums", sums);
  module.def("in_memory", in_memory);
  module.def("streamed", streamed);
}

}  // namespace fastlogit::bindings
