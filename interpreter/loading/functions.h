#pragma once

#include <onnx/onnx_pb.h>

#include <memory>

#include "reference_ops/core/node.h"

namespace onnx {
class OpSchema;
}

namespace assay {

// A copy of the function in which each reference to an attribute has the value that `call` gives it, or else the
// default of the function or of `schema`. A reference that has no value is dropped.
std::shared_ptr<onnx::FunctionProto> bind_attributes(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                                                     const onnx::OpSchema* schema = nullptr);

bool has_function_body(const onnx::OpSchema& schema);

// ONNX's definition of an operator in terms of others, for the input types that `node` has, with attributes bound.
std::shared_ptr<onnx::FunctionProto> function_body(const onnx::OpSchema& schema, int opset, const onnx::NodeProto& call,
                                                   const Node& node);

// Runs a compiled function on the node's inputs, and hands over its outputs.
void call_function(const Subgraph& function, Node& node);

}  // namespace assay
