// The module pathep._probe: which vector levels this CPU and its operating system can run.
#include <Python.h>

namespace {

PyObject* levels(PyObject* /*module*/, PyObject* /*unused*/) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
      return Py_BuildValue("(sss)", "avx512", "avx2", "generic");
    }
    return Py_BuildValue("(ss)", "avx2", "generic");
  }
#endif
  return Py_BuildValue("(s)", "generic");
}

PyMethodDef methods[] = {{"levels", levels, METH_NOARGS, "The usable levels, widest first."},
                         {nullptr, nullptr, 0, nullptr}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_probe", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__probe() {  // NOLINT(bugprone-reserved-identifier): Python fixes this name
  return PyModuleDef_Init(&definition);
}
