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
  StructuredFit fit;
  Doubles residuals;
};

// A property that shows part of an answer in place. A table is transposed, as NumPy goes by rows.
template <class Member>
auto view(Member member) {
  return [member](const py::object& self) {
    const auto& own = member(self.cast<const StructuredAnswer&>().fit);
    if (own.IsVectorAtCompileTime) return Doubles({own.size()}, own.data(), self);
    return Doubles({own.cols(), own.rows()}, own.data(), self);
  };
}

template <class T>
auto view(T Reduction::* member) {
  return view([member](const StructuredFit& fit) -> const T& { return fit.reduction.*member; });
}

// Its levels are those up to its highest code.
Factor factor_of(const Codes& codes, Index rows) {
  require(codes.size() == rows && rows > 0, "a factor needs a code for each row");
  const std::span<const std::int32_t> own(codes.data(), rows);
  std::uint32_t highest = 0;  // a negative code wraps around
  for (const std::uint32_t code : own) highest = std::max(highest, code);
  require(Index(highest) < rows && highest < 1u << 31, "a code is out of range");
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
                                double separated_below, int threads,
                                const StructuredAnswer* first) {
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
  const Reduction* const at_start = first ? &first->fit.reduction : nullptr;
  require(!first || (at_start->response.rows() == shape.columns &&
                     at_start->response.cols() == structure.nuisance),
          "the first fit is of another problem");
  StructuredFit found = released(threads, [&](ThreadPool& pool) {
    const auto family = binomial_family();
    Problem problem(shape, *family, scaling, pool, structure.nuisance);
    StructuredLoss loss(problem, x.view, known, structure);
    StructuredFit fit = solve_structured(loss,
                                         {.tolerance = tolerance,
                                          .max_iterations = max_iterations,
                                          .separated_below = separated_below},
                                         theta, at_start);
    std::ranges::copy(loss.residuals(), destination);
    return fit;
  });
  return {std::move(found), residuals};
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

bool plainly_connected(const Codes& first, const Codes& second, const Doubles& shares) {
  return is_plainly_connected(factor_of(first, shares.size()), factor_of(second, shares.size()),
                              shares.data());
}

}  // namespace

void bind_structured(py::module_& module) {
  py::class_<StructureHandle>(module, "Structure", py::module_local())
      .def_static("ordinal", ordinal, "codes"_a, "weights"_a)
      .def_static("conditional", conditional, "groups"_a, "targets"_a, "weights"_a)
      .def_static("fixed_effects", fixed_effects, "factors"_a, "targets"_a, "weights"_a)
      .def("fit", fit_structured, "x"_a, py::kw_only(), "offsets"_a, "scaling"_a, "start"_a,
           "tolerance"_a, "max_iterations"_a, "separated_below"_a, "threads"_a,
           "first"_a = py::none());
  py::class_<StructuredAnswer>(module, "StructuredAnswer", py::module_local())
      .def_property_readonly("report", [](const StructuredAnswer& own) { return own.fit.report; })
      .def_readonly("residuals", &StructuredAnswer::residuals)
      .def_property_readonly(
          "theta", view([](const StructuredFit& fit) -> const Vector& { return fit.report.theta; }))
      .def_property_readonly("information", view(&Reduction::information))
      .def_property_readonly("sizes", view(&Reduction::sizes))
      .def_property_readonly("response", view(&Reduction::response))
      .def_property_readonly("bands", view(&Reduction::bands));
  module.def("varying_rows", varying_rows, "factors"_a, "shares"_a, "weights"_a, "threads"_a);
  module.def("is_plainly_connected", plainly_connected, "first"_a, "second"_a, "shares"_a);
}

}  // namespace fastlogit::bindings
