#pragma once

#include <optional>

#include "reference_ops/core/node.h"

// The operators of ai.onnx.ml keep their data in attributes, which come in alternatives of different types.
namespace assay {

using AttributeNames = std::initializer_list<std::string_view>;

// Whichever one of the attributes is set, as a vector of int64, float32 or strings, or of a tensor's own type.
// An empty list gives way to one that is filled.
std::optional<Tensor> optional_list(const Node& node, AttributeNames names);
Tensor required_list(const Node& node, AttributeNames names);

// The same widened to double, and empty if none is set.
Array<const double> real_list(const Node& node, AttributeNames names);

void require_length(std::string_view attribute, int64_t length, int64_t wanted);

}  // namespace assay
