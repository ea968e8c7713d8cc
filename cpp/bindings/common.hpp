// Every argument is checked here, so that no call from Python can read out of bounds.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "bindings/gil.hpp"
#include "objective/row_loss.hpp"

namespace fastlogit::bindings {

namespace py = pybind11;
using namespace py::literals;

constexpr int kPlain =
    py::array::c_style | py::array::forcecast | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
using Doubles = py::array_t<double, kPlain>;
using MaybeDoubles = std::optional<Doubles>;

// Keeps products of outputs and sizes far from overflow.
inline constexpr Index kMostOutputs = 1 << 16;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline const double* checked(const Doubles& array, Index size, const char* name) {
  if (array.size() != size) {
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(array.size()) +
                                " entries, expected " + std::to_string(size));
  }
  return array.data();
}

inline const double* checked(const MaybeDoubles& array, Index size, const char* name) {
  return array ? checked(*array, size, name) : nullptr;
}

template <class Values>
Doubles to_array(const Values& values) {
  return Doubles(py::ssize_t(values.size()), values.data());
}

// The array is row-major, so it is the transpose. It takes over the table's memory.
inline Doubles to_transposed(Matrix table) {
  auto moved = std::make_unique<Matrix>(std::move(table));
  const py::capsule owner(moved.get(), [](void* held) { delete static_cast<Matrix*>(held); });
  const Matrix& held = *moved.release();
  return Doubles({held.cols(), held.rows()}, held.data(), owner);
}

// Runs work(pool) without the GIL, and lets Ctrl-C stop it.
template <class Work>
auto released(int threads, Work work) {
  require(threads >= 1, "threads must be at least 1");
  const WithoutGil released;
  ThreadPool pool(threads, [] {
    const WithGil acquired;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  return work(pool);
}

struct DesignHandle {
  std::shared_ptr<const DesignMatrix> view;
  py::object arrays;  // keeps the memory alive
};

struct FamilyHandle {
  std::shared_ptr<const Family> family;
};

// The data of a fit, from which each call makes a loss of its own.
struct ProblemHandle {
  Shape shape;
  std::shared_ptr<const Family> family;
  Scaling scaling;
  Rows rows;  // without a matrix for a stream
  py::object arrays, pass;

  ParameterLayout layout() const { return {family->traits.outputs, shape.columns}; }
  void with_loss(ThreadPool& pool, const std::function<void(Loss&)>& use) const;
};

void bind_family(py::module_& module);
void bind_matrix(py::module_& module);
void bind_problem(py::module_& module);
void bind_solve(py::module_& module);
void bind_structured(py::module_& module);
void bind_online(py::module_& module);

}  // namespace fastlogit::bindings
