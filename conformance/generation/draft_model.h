#pragma once

#include "conformance/generation/draft.h"
#include "interpreter/model.h"

namespace assay {

// The version of the format that came with an opset.
int ir_version_of(int opset);

// The schema's name for a position: "X", or "inputs_2" for one of a variadic list.
std::string input_name(const onnx::OpSchema& schema, size_t position);
std::string output_name(const onnx::OpSchema& schema, size_t position);

// The draft as a one-node model at its operator version's own opset, with its outputs not yet declared.
std::shared_ptr<onnx::ModelProto> draft_to_model(const Draft& draft, const std::string& name, Feeds& feeds);

// Gives each output of the graph the type and shape of its value.
void declare_outputs(onnx::ModelProto& model, const std::vector<Value>& values);

}  // namespace assay
