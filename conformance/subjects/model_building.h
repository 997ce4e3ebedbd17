#pragma once

#include <string>
#include <vector>

#include "reference_ops/base/value.h"

namespace onnx {
class ModelProto;
class OpSchema;
}  // namespace onnx

namespace assay {

// The version of the format that came with an opset.
int ir_version_of(int opset);

// The opset of the default domain that a one-node model imports: an ONNX operator's own version, and for any other
// operator one that today's runtimes accept and that suits its subgraphs.
int companion_opset(const onnx::OpSchema& schema);

// The schema's name for a position: "X", or "inputs_2" for one of a variadic list.
std::string input_name(const onnx::OpSchema& schema, size_t position);
std::string output_name(const onnx::OpSchema& schema, size_t position);

// Gives each output of the graph the type and shape of its value.
void declare_outputs(onnx::ModelProto& model, const std::vector<Value>& values);

}  // namespace assay
