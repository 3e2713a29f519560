// Gives up and takes the GIL, and calls Python, in ways that are safe in a daemon thread at exit.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace pathep::bindings {

namespace py = pybind11;

[[noreturn]] inline void wait_for_exit() {
  for (;;) pause();
}

// Runs one of Python's C functions. Before 3.14, Python ends a thread that wants the GIL during
// shutdown by unwinding its stack, which C++ frames answer with an abort. Such a thread waits here.
template <class Function, class... Arguments>
auto enter_python(Function function, Arguments... arguments) {
  try {
    return function(arguments...);
  } catch (...) {
    wait_for_exit();
  }
}

class WithGil {
 public:
  WithGil() {
    if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) wait_for_exit();
    state_ = enter_python(PyGILState_Ensure);
  }
  ~WithGil() { PyGILState_Release(state_); }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE state_;
};

class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  ~WithoutGil() { enter_python(PyEval_RestoreThread, thread_); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* thread_;
};

inline py::object call_python(py::handle function, const py::tuple& arguments = py::tuple()) {
  PyObject* result = enter_python(PyObject_CallObject, function.ptr(), arguments.ptr());
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

}  // namespace pathep::bindings
