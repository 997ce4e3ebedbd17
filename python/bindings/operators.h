#pragma once

#include <nanobind/nanobind.h>

#include "reference_ops/core/registry.h"

namespace assay::python {

// Kernels from a dict of operator names to `function(inputs, attributes, output_count) -> outputs`.
std::shared_ptr<const Registry> to_registry(const nanobind::dict& operators);

// The Python exception that a user's operator raised on this thread, if one did. It is to be raised again.
std::exception_ptr take_operator_exception();

}  // namespace assay::python
