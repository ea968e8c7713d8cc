#include "bindings/common.hpp"
#include "objective/stream_loss.hpp"
#include "policy/cost_model.hpp"

namespace fastlogit::bindings {
namespace {

// Sums in NumPy arrays, for Python to add up over the chunks of a stream.
struct ArraySums {
  double loss;
  Doubles gradient;
  std::vector<Doubles> curvature;
};

CurvatureRequest make_request(std::vector<Indices> blocks, double rows, bool precise,
                              const MaybeDoubles& vector) {
  require(rows > 0, "a sample needs rows");
  require(!vector || blocks.empty(), "a product takes no blocks");
  CurvatureRequest request{std::move(blocks), rows, precise};
  if (vector) request.along.assign(vector->data(), vector->data() + vector->size());
  return request;
}

MaybeDoubles vector_of(const CurvatureRequest& request) {
  return request.along.empty() ? MaybeDoubles() : to_array(request.along);
}

Scaling read_scaling(const Doubles& table, Index columns, Index outputs) {
  require(outputs >= 1 && outputs <= kMostOutputs, "too few or too many outputs");
  require(columns >= 0 && columns < table.size(), "scaling does not match the columns");
  const auto rows = Matrix::Map(checked(table, 3 * (columns + 1), "scaling"), columns + 1, 3);
  return {rows.col(0), rows.col(1), rows.col(2)};
}

Problem in_memory(const DesignHandle& x, const Doubles& targets, const MaybeDoubles& weights,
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
  const auto [loss, gradient, tables] =
      call_python(problem.pass, to_array(theta), std::optional(request)).cast<ArraySums>();
  Sums sums{loss, Vector::Map(checked(gradient, problem.size(), "gradient"), problem.size()), {}};
  if (!request) return sums;
  require(tables.size() == std::max<std::size_t>(request->blocks.size(), 1),
          "wrong number of tables");
  for (std::size_t b = 0; b < tables.size(); ++b) {
    const Index rows = request->blocks.empty() ? problem.size() : std::ssize(request->blocks[b]);
    const Index columns = !request->blocks.empty() ? rows : request->along.empty() ? 2 : 1;
    sums.curvature.emplace_back(
        Matrix::Map(checked(tables[b], rows * columns, "curvature"), rows, columns));
  }
  return sums;
}

ArraySums sums(const Problem& problem, const Doubles& theta,
               const std::optional<CurvatureRequest>& request, int threads) {
  const Vector point = Vector::Map(checked(theta, problem.size(), "theta"), problem.size());
  if (request) {
    require(request->along.empty() || std::ssize(request->along) == problem.size(),
            "the vector does not match theta");
    for (const Indices& block : request->blocks) {
      require(!block.empty() && block.front() >= 0 && block.back() < problem.size() &&
                  std::ranges::adjacent_find(block, std::greater_equal{}) == block.end(),
              "a block must hold rising coordinates");
      require(std::ssize(block) <= kLargestHessian, "a block is too large");
    }
  }
  const Sums found = released(threads, [&](ThreadPool& pool) {
    const auto loss = problem.make_loss(pool);
    Sums out;
    if (request) loss->expect(*request);
    out.loss = loss->evaluate(point, out.gradient);
    if (request) out.curvature = loss->curvature(*request);
    return out;
  });
  ArraySums out{found.loss, to_array(found.gradient), {}};
  for (const Matrix& table : found.curvature) out.curvature.push_back(to_transposed(table));
  return out;
}

// Requests and sums travel to Dask workers, whose processors may differ. So they are pickled under
// the module that picks a build, as calls of their constructors.
template <class T, class Arguments>
void pickle_portably(py::class_<T>& type, Arguments arguments) {
  type.attr("__module__") = "fastlogit._core";
  type.def("__reduce__", [arguments](const py::object& self) {
    return py::make_tuple(py::type::of(self), arguments(self.cast<const T&>()));
  });
}

}  // namespace

std::unique_ptr<Loss> Problem::make_loss(ThreadPool& pool) const {
  if (rows.x) return std::make_unique<RowLoss>(rows, outputs, scaling, pool);
  return std::make_unique<StreamLoss>(std::bind_front(call_pass, std::cref(*this)), shape, outputs,
                                      scaling, pool);
}

void bind_problem(py::module_& module) {
  py::class_<CurvatureRequest> request(module, "CurvatureRequest", py::module_local());
  request
      .def(py::init(&make_request), "blocks"_a, "rows"_a = kInfinity, "precise"_a = true,
           "vector"_a = py::none())
      .def_readonly("blocks", &CurvatureRequest::blocks)
      .def_readonly("rows", &CurvatureRequest::rows)
      .def_readonly("precise", &CurvatureRequest::precise)
      .def_property_readonly("vector", vector_of);
  pickle_portably(request, [](const CurvatureRequest& own) {
    return py::make_tuple(own.blocks, own.rows, own.precise, vector_of(own));
  });

  py::class_<ArraySums> totals(module, "Sums", py::module_local());
  totals
      .def(py::init<double, Doubles, std::vector<Doubles>>(), "loss"_a, "gradient"_a, "curvature"_a)
      .def_readonly("loss", &ArraySums::loss)
      .def_readonly("gradient", &ArraySums::gradient)
      .def_readonly("curvature", &ArraySums::curvature);
  pickle_portably(totals, [](const ArraySums& own) {
    return py::make_tuple(own.loss, own.gradient, own.curvature);
  });

  py::class_<Problem>(module, "Problem", py::module_local())
      .def("sums", sums, "theta"_a, "request"_a, "threads"_a);
  module.def("in_memory", in_memory, "x"_a, "targets"_a, "weights"_a = py::none(),
             "offsets"_a = py::none(), py::kw_only(), "outputs"_a, "scaling"_a);
  module.def("streamed", streamed, "one_pass"_a, py::kw_only(), "rows"_a, "columns"_a, "stored"_a,
             "sparse"_a, "outputs"_a, "scaling"_a);
}

}  // namespace fastlogit::bindings
