#pragma once

#include <nanobind/nanobind.h>

#include "interpreter/model.h"

// Values to and from Python: a tensor is a numpy array, a sequence a list, a map a dict, an empty optional None.
namespace assay::python {

// Borrows an array's memory where it is contiguous and aligned. `declared` types what has no dtype of its own.
Value to_value(nanobind::handle object, const ValueType& declared = {});
Feeds to_feeds(const Model& model, const nanobind::dict& inputs);
// Hands the buffer over where nothing else holds it, and copies it otherwise, so that the array may be written.
nanobind::object to_python(const Value& value);

}  // namespace assay::python
