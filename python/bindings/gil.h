#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include "interpreter/common/status.h"
#include "python/bindings/operators.h"

namespace assay::python {

[[noreturn]] inline void wait_for_exit() {
  while (true) pause();
}

// For a call that may take the GIL. While Python exits, it ends a daemon thread there by unwinding its stack, which
// would abort the process at our first handler or destructor.
template <class F>
auto taking_gil(const F& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
}

class HeldGil {
 public:
  HeldGil() {
    if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) wait_for_exit();
    state_ = taking_gil(PyGILState_Ensure);
  }
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

class ReleasedGil {
 public:
  ~ReleasedGil() {
    taking_gil([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Runs `body`, which gives a StatusOr, without the GIL. An exception from a signal handler or from a user's operator
// wins over the result.
template <class F>
auto without_gil(const F& body) {
  auto result = [&] {
    const ReleasedGil released;
    return body();
  }();
  if (const std::exception_ptr raised = take_operator_exception()) std::rethrow_exception(raised);
  if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
  return value_or_throw(std::move(result));
}

inline constexpr double kDefaultTimeout = 3600;

// For work that runs without the GIL: whether a signal handler has raised, as Ctrl-C's does. Once true, always.
inline bool signal_raised() {
  const HeldGil gil;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

// A reference that may be dropped on any thread.
inline std::shared_ptr<PyObject> hold(nanobind::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (!nanobind::is_alive()) return;
            const HeldGil gil;
            Py_DECREF(held);
          }};
}

}  // namespace assay::python
