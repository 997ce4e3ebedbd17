#pragma once

#include <nanobind/nanobind.h>

#include "interpreter/status.h"
#include "python/bindings/operators.h"

namespace assay::python {

// Runs `body`, which gives a StatusOr, without the GIL. An exception from a signal handler or from a user's operator
// wins over the result.
template <class F>
auto without_gil(const F& body) {
  auto result = [&] {
    const nanobind::gil_scoped_release released;
    return body();
  }();
  if (const std::exception_ptr raised = take_operator_exception()) std::rethrow_exception(raised);
  if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
  return value_or_throw(std::move(result));
}

// For work that runs without the GIL: whether a signal handler has raised, as Ctrl-C's does. Once true, always.
inline bool signal_raised() {
  const nanobind::gil_scoped_acquire gil;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

// A reference that may be dropped on any thread.
inline std::shared_ptr<PyObject> hold(nanobind::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (!nanobind::is_alive()) return;
            const nanobind::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

}  // namespace assay::python
