#pragma once

#include <onnx/onnx_pb.h>

#include <memory>

#include "interpreter/loading/schemas.h"
#include "reference_ops/core/node.h"

namespace onnx {
class OpSchema;
}

namespace assay {

// How messages name a function, or the one that a node calls: "com.example.Scale:overload".
std::string function_name(const std::string& domain, const std::string& name, const std::string& overload);

// A graph that is passed to a function sees the scope of the call, not that of the function. These are the names that
// it reads there, each once.
std::vector<std::string_view> captured_arguments(const onnx::NodeProto& call);
// Binds attributes, and adds an input for each captured argument, under a name that the function's own cannot hide.
std::shared_ptr<onnx::FunctionProto> bind_local_call(const onnx::FunctionProto& function, onnx::NodeProto call);
// The numbers of inputs and outputs, and the names of attributes.
void check_local_call(const onnx::FunctionProto& function, const onnx::NodeProto& call, Deviation deviation);

bool has_function_body(const onnx::OpSchema& schema);

// ONNX's definition of an operator in terms of others, for the input types that `node` has, with attributes bound.
std::shared_ptr<onnx::FunctionProto> function_body(const onnx::OpSchema& schema, int opset, const onnx::NodeProto& call,
                                                   const Node& node);

// Runs a compiled function on the node's inputs, and hands over its outputs.
void call_function(const Subgraph& function, Node& node);

}  // namespace assay
