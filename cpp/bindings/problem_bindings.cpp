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
                              const MaybeDoubles& vector, bool with_diagonal) {
  require(rows > 0, "a sample needs rows");
  require(!vector || blocks.empty(), "a product takes no blocks");
  CurvatureRequest request{std::move(blocks), rows, precise, {}, with_diagonal};
  if (vector) request.vector.assign(vector->data(), vector->data() + vector->size());
  return request;
}

MaybeDoubles vector_of(const CurvatureRequest& request) {
  return request.vector.empty() ? MaybeDoubles() : to_array(request.vector);
}

Scaling make_scaling(const Doubles& centre, const Doubles& scale, const Doubles& max_abs,
                     Indices common, const MaybeDoubles& distance) {
  const Index width = centre.size();
  require(width >= 1, "a scaling covers the intercept");
  require(std::ranges::all_of(common, [=](Index j) { return 0 <= j && j + 1 < width; }),
          "a common column is out of range");
  return {Vector::Map(centre.data(), width), Vector::Map(checked(scale, width, "scale"), width),
          Vector::Map(checked(max_abs, width, "max_abs"), width), std::move(common),
          distance ? Vector(Vector::Map(checked(*distance, width, "distance"), width)) : Vector()};
}

ProblemHandle in_memory(const DesignHandle& x, const Doubles& targets, const MaybeDoubles& weights,
                        const MaybeDoubles& offsets, const FamilyHandle& family, Scaling scaling) {
  const Shape shape = x.view->shape;
  require(scaling.scale.size() == shape.columns + 1, "scaling does not match the columns");
  const Outcomes outcomes{checked(targets, shape.rows, "targets"),
                          checked(weights, shape.rows, "weights")};
  return {
      shape,
      family.family,
      std::move(scaling),
      {x.view, outcomes, checked(offsets, family.family->traits.outputs * shape.rows, "offset")},
      py::make_tuple(x.arrays, targets, weights, offsets),
      {}};
}

ProblemHandle streamed(py::function pass, Index rows, Index stored, Index dense_columns,
                       Index factors, const FamilyHandle& family, Scaling scaling) {
  const Shape shape{rows, scaling.scale.size() - 1, stored, dense_columns, factors};
  require(rows >= 1 && stored >= 0 && factors >= 0, "a stream needs rows");
  require(dense_columns >= 0 && dense_columns <= shape.columns, "dense_columns is out of range");
  return {shape, family.family, std::move(scaling), {}, {}, std::move(pass)};
}

Sums call_pass(const ProblemHandle& problem, const Vector& theta,
               const std::optional<CurvatureRequest>& request) {
  const Index size = problem.layout().size();
  const WithGil acquired;
  const auto [loss, gradient, tables] =
      call_python(problem.pass, to_array(theta), std::optional(request)).cast<ArraySums>();
  Sums sums{loss, Vector::Map(checked(gradient, size, "gradient"), size), {}};
  if (!request) return sums;
  require(
      tables.size() == request->blocks.size() + (request->blocks.empty() || request->with_diagonal),
      "wrong number of tables");
  for (std::size_t b = 0; b < tables.size(); ++b) {
    const bool is_block = b < request->blocks.size();
    const Index rows = is_block ? std::ssize(request->blocks[b]) : size;
    const Index products = std::ssize(request->vector) / size;
    const Index columns = is_block ? rows : products > 0 ? products : 2;
    sums.curvature.emplace_back(
        Matrix::Map(checked(tables[b], rows * columns, "curvature"), rows, columns));
  }
  return sums;
}

ArraySums sums(const ProblemHandle& problem, const Doubles& theta,
               const std::optional<CurvatureRequest>& request, int threads) {
  const Index size = problem.layout().size();
  const Vector point = Vector::Map(checked(theta, size, "theta"), size);
  if (request) {
    require(std::ssize(request->vector) % size == 0, "the vector does not match theta");
    for (const Indices& block : request->blocks) {
      require(!block.empty() && block.front() >= 0 && block.back() < size &&
                  std::ranges::adjacent_find(block, std::greater_equal{}) == block.end(),
              "a block must hold rising coordinates");
      require(std::ssize(block) <= kLargestHessian, "a block is too large");
    }
  }
  Sums found;
  released(threads, [&](ThreadPool& pool) {
    problem.with_loss(pool, [&](Loss& loss) { found = sum_rows(loss, point, request); });
  });
  ArraySums out{found.loss, to_array(found.gradient), {}};
  for (Matrix& table : found.curvature) out.curvature.push_back(to_transposed(std::move(table)));
  return out;
}

// Requests, scalings and sums travel to Dask workers, whose processors may differ. So they are
// pickled under the module that picks a build, as calls of their constructors.
template <class T, class Arguments>
void pickle_portably(py::class_<T>& type, Arguments arguments) {
  type.attr("__module__") = "fastlogit._core";
  type.def("__reduce__", [arguments](const py::object& self) {
    return py::make_tuple(py::type::of(self), arguments(self.cast<const T&>()));
  });
}

}  // namespace

void ProblemHandle::with_loss(ThreadPool& pool, const std::function<void(Loss&)>& use) const {
  Problem problem(shape, *family, scaling, pool);
  if (rows.x) {
    RowLoss loss(problem, rows);
    use(loss);
  } else {
    StreamLoss loss(problem, std::bind_front(call_pass, std::cref(*this)));
    use(loss);
  }
}

void bind_problem(py::module_& module) {
  py::class_<CurvatureRequest> request(module, "CurvatureRequest", py::module_local());
  request
      .def(py::init(&make_request), "blocks"_a, "rows"_a = kInfinity, "precise"_a = true,
           "vector"_a = py::none(), "with_diagonal"_a = false)
      .def_readonly("with_diagonal", &CurvatureRequest::with_diagonal)
      .def_readonly("blocks", &CurvatureRequest::blocks)
      .def_readonly("rows", &CurvatureRequest::rows)
      .def_readonly("precise", &CurvatureRequest::precise)
      .def_property_readonly("vector", vector_of);
  pickle_portably(request, [](const CurvatureRequest& own) {
    return py::make_tuple(own.blocks, own.rows, own.precise, vector_of(own), own.with_diagonal);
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

  py::class_<Scaling> scaling(module, "Scaling", py::module_local());
  scaling.def(py::init(&make_scaling), "centre"_a, "scale"_a, "max_abs"_a,
              "commonest"_a = Indices(), "distance"_a = py::none());
  pickle_portably(scaling, [](const Scaling& own) {
    return py::make_tuple(to_array(own.centre), to_array(own.scale), to_array(own.max_abs),
                          own.commonest,
                          own.distance.size() ? to_array(own.distance) : MaybeDoubles());
  });

  py::class_<ProblemHandle>(module, "Problem", py::module_local())
      .def("sums", sums, "theta"_a, "request"_a, "threads"_a);
  module.def("in_memory", in_memory, "x"_a, "targets"_a, "weights"_a = py::none(),
             "offsets"_a = py::none(), py::kw_only(), "family"_a, "scaling"_a);
  module.def("streamed", streamed, "one_pass"_a, py::kw_only(), "rows"_a, "stored"_a,
             "dense_columns"_a, "factors"_a, "family"_a, "scaling"_a);
}

}  // namespace fastlogit::bindings
