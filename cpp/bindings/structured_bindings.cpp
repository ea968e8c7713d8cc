#include "bindings/common.hpp"
#include "policy/cost_model.hpp"
#include "solvers/structured.hpp"

namespace fastlogit::bindings {
namespace {

using Codes = py::array_t<std::int32_t, kPlain>;

struct StructureHandle {
  std::shared_ptr<const Structure> structure;
  py::object arrays;  // keeps the memory alive
};

struct StructuredAnswer {
  Report report;
  Doubles theta, residuals, information, sizes, response, bands;
};

// Its levels are those up to its highest code.
Factor factor_of(const Codes& codes, Index rows) {
  require(codes.size() == rows && rows > 0, "a factor needs a code for each row");
  const std::span<const std::int32_t> own(codes.data(), rows);
  const auto [lowest, highest] = std::ranges::minmax(own);
  require(lowest >= 0 && highest < rows, "a code is out of range");
  return {own, Index(highest) + 1};
}

std::vector<Factor> factors_of(const std::vector<Codes>& all, Index rows) {
  require(!all.empty(), "there is no factor");
  std::vector<Factor> factors;
  Index levels = 0;
  for (const Codes& codes : all) levels += factors.emplace_back(factor_of(codes, rows)).levels;
  require(levels <= std::numeric_limits<std::int32_t>::max(), "there are too many levels");
  return factors;
}

Outcomes outcomes_of(const Doubles& targets, const MaybeDoubles& weights) {
  return {targets.data(), checked(weights, targets.size(), "weights")};
}

StructureHandle ordinal(const Codes& codes, const MaybeDoubles& weights) {
  const Factor levels = factor_of(codes, codes.size());
  require(levels.levels >= 2, "there must be two levels");
  return {ordinal_structure(levels, checked(weights, codes.size(), "weights")),
          py::make_tuple(codes, weights)};
}

StructureHandle conditional(const Codes& groups, const Doubles& targets,
                            const MaybeDoubles& weights) {
  return {conditional_structure(factor_of(groups, targets.size()), outcomes_of(targets, weights)),
          {}};
}

StructureHandle fixed_effects(const std::vector<Codes>& factors, const Doubles& targets,
                              const MaybeDoubles& weights) {
  return {
      fixed_effects_structure(factors_of(factors, targets.size()), outcomes_of(targets, weights)),
      py::make_tuple(factors, targets, weights)};
}

StructuredAnswer fit_structured(const StructureHandle& handle, const DesignHandle& x,
                                const MaybeDoubles& offsets, const Scaling& scaling,
                                const Doubles& start, double tolerance, Index max_iterations,
                                double separated_below, int threads) {
  const Structure& structure = *handle.structure;
  const Shape shape = x.view->shape;
  require(shape.rows == structure.rows, "X does not match the outcomes");
  require(shape.columns >= 1 && shape.columns <= kLargestHessian, "too few or too many columns");
  require(scaling.scale.size() == shape.columns + 1, "scaling does not match the columns");
  const Index size = shape.columns + 1 + structure.nuisance;
  const Vector theta = Vector::Map(checked(start, size, "start"), size);
  const double* const known = checked(offsets, shape.rows, "offset");
  Doubles residuals(shape.rows);
  double* const destination = residuals.mutable_data();
  auto [report, reduction] = released(threads, [&](ThreadPool& pool) {
    const auto family = binomial_family();
    Problem problem(shape, *family, scaling, pool, structure.nuisance);
    StructuredLoss loss(problem, x.view, known, structure);
    StructuredFit fit = solve_structured(loss,
                                         {.tolerance = tolerance,
                                          .max_iterations = max_iterations,
                                          .separated_below = separated_below},
                                         theta);
    std::ranges::copy(loss.residuals(), destination);
    return fit;
  });
  const Doubles found = to_array(std::exchange(report.theta, Vector()));
  return {std::move(report),
          found,
          residuals,
          to_transposed(reduction.information),
          to_array(reduction.sizes),
          to_transposed(reduction.response),
          to_transposed(reduction.bands)};
}

py::array_t<bool> varying_rows(const std::vector<Codes>& codes, const Doubles& shares,
                               const MaybeDoubles& weights, int threads) {
  const std::vector<Factor> factors = factors_of(codes, shares.size());
  const Outcomes outcomes = outcomes_of(shares, weights);
  py::array_t<bool> kept(shares.size());
  bool* const flags = kept.mutable_data();
  for (Index row = 0; row < shares.size(); ++row) flags[row] = outcomes.weight(row) > 0;
  released(threads,
           [&](ThreadPool& pool) { drop_constant_levels(factors, outcomes.targets, flags, pool); });
  return kept;
}

Codes components(const Codes& first, const Codes& second) {
  const std::vector<Factor> both = factors_of({first, second}, first.size());
  const auto roots = connected_levels(both[0], both[1]);
  return Codes(py::ssize_t(roots.size()), roots.data());
}

}  // namespace

void bind_structured(py::module_& module) {
  py::class_<StructureHandle>(module, "Structure", py::module_local())
      .def_static("ordinal", ordinal, "codes"_a, "weights"_a)
      .def_static("conditional", conditional, "groups"_a, "targets"_a, "weights"_a)
      .def_static("fixed_effects", fixed_effects, "factors"_a, "targets"_a, "weights"_a)
      .def("fit", fit_structured, "x"_a, py::kw_only(), "offsets"_a, "scaling"_a, "start"_a,
           "tolerance"_a, "max_iterations"_a, "separated_below"_a, "threads"_a);
  py::class_<StructuredAnswer>(module, "StructuredAnswer", py::module_local())
      .def_readonly("report", &StructuredAnswer::report)
      .def_readonly("theta", &StructuredAnswer::theta)
      .def_readonly("residuals", &StructuredAnswer::residuals)
      .def_readonly("information", &StructuredAnswer::information)
      .def_readonly("sizes", &StructuredAnswer::sizes)
      .def_readonly("response", &StructuredAnswer::response)
      .def_readonly("bands", &StructuredAnswer::bands);
  module.def("varying_rows", varying_rows, "factors"_a, "shares"_a, "weights"_a, "threads"_a);
  module.def("connected_levels", components, "first"_a, "second"_a);
}

}  // namespace fastlogit::bindings
