#pragma once

#include <nanobind/nanobind.h>

#include "interpreter/status.h"

namespace assay::python {

// Runs `body`, which gives a StatusOr, without the GIL. A signal that arrived meanwhile wins over the result.
template <class F>
auto without_gil(const F& body) {
  auto result = [&] {
    const nanobind::gil_scoped_release released;
    return body();
  }();
  if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
  return value_or_throw(std::move(result));
}

}  // namespace assay::python
