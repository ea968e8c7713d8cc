// Releases the GIL for a call into the core, and takes it back for calls into Python.
//
// Once Python has begun to exit, it ends a daemon thread that asks for the GIL by unwinding its
// stack. Destructors would then run without the GIL, or abort. Such a thread is parked instead, as
// Python itself does from 3.14 on.
#pragma once

#include <pybind11/pybind11.h>

#include <utility>

namespace fastlogit::bindings {

// `call` is C code, so only the end of the thread can unwind it.
void park_if_ended(void (*call)(void*), void* data);
template <class Call>
void park_if_ended(Call call) {
  park_if_ended([](void* own) { (*static_cast<Call*>(own))(); }, &call);
}

// Set while this thread has released the GIL.
inline thread_local PyThreadState* released_state = nullptr;

inline void release_gil() { released_state = PyEval_SaveThread(); }
inline void acquire_gil() {
  park_if_ended([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
}

struct WithoutGil {
  WithoutGil() { release_gil(); }
  ~WithoutGil() { acquire_gil(); }
};

// Only within a WithoutGil, and on its thread.
struct WithGil {
  WithGil() { acquire_gil(); }
  ~WithGil() { release_gil(); }
};

template <class... Arguments>
pybind11::object call_python(pybind11::handle function, Arguments&&... arguments) {
  const pybind11::tuple packed = pybind11::make_tuple(std::forward<Arguments>(arguments)...);
  PyObject* result = nullptr;
  park_if_ended([&] { result = PyObject_CallObject(function.ptr(), packed.ptr()); });
  if (!result) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(result);
}

}  // namespace fastlogit::bindings
