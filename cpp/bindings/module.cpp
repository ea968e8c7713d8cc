#include "bindings/common.hpp"
#include "policy/cost_model.hpp"
#include "simd/simd.hpp"

PYBIND11_MODULE(FASTLOGIT_MODULE, module) {
  using namespace fastlogit;
  module.attr("instruction_set") = simd::kName;
  module.attr("largest_hessian") = kLargestHessian;
  bindings::bind_family(module);
  bindings::bind_matrix(module);
  bindings::bind_problem(module);
  bindings::bind_solve(module);
  bindings::bind_structured(module);
  bindings::bind_online(module);
}
