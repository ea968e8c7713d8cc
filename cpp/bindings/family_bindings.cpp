#include "bindings/common.hpp"

namespace fastlogit::bindings {

void bind_family(py::module_& module) {
  const auto multinomial = [](Index classes) {
    require(classes >= 2 && classes <= kMostOutputs, "too few or too many classes");
    return FamilyHandle{multinomial_family(classes)};
  };
  py::class_<FamilyHandle>(module, "Family", py::module_local())
      .def_static("binomial", [] { return FamilyHandle{binomial_family()}; })
      .def_static("multinomial", multinomial, "classes"_a)
      .def_property_readonly("outputs",
                             [](const FamilyHandle& own) { return own.family->traits.outputs; })
      .def_property_readonly("shift_invariant", [](const FamilyHandle& own) {
        return own.family->traits.shift_invariant;
      });
}

}  // namespace fastlogit::bindings
