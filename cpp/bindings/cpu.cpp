// Built for the baseline, so that it loads on any processor.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "runtime/cpu.hpp"

// threadpoolctl knows the library by this symbol.
extern "C" PYBIND11_EXPORT void fastlogit_threads() {}

PYBIND11_MODULE(_cpu, module) { module.def("instruction_sets", fastlogit::instruction_sets); }
