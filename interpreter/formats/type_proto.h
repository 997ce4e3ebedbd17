#pragma once

#include "reference_ops/base/value.h"

namespace onnx {
class TypeProto;
}

namespace assay {

// A sparse tensor counts as a dense one.
ValueType type_from_proto(const onnx::TypeProto& proto);
void type_to_proto(const ValueType& type, onnx::TypeProto& proto);

// With the shape, where the value is a tensor.
ValueType type_of(const Value& value);

}  // namespace assay
