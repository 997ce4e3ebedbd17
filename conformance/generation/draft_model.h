#pragma once

#include "interpreter/model.h"
#include "reference_ops/recipes/draft.h"

namespace onnx {
class NodeProto;
class OpSchema;
class ValueInfoProto;
}  // namespace onnx

namespace assay {

// A model that imports the default domain and has an empty graph of that name.
std::shared_ptr<onnx::ModelProto> empty_model(int opset, const std::string& name);
// Replaces any earlier declaration.
void declare_as(const std::string& name, const ValueType& type, onnx::ValueInfoProto& proto);

OperatorForm form_of(const onnx::OpSchema& schema);

void write_attributes(const Draft& draft, const onnx::OpSchema& schema, onnx::NodeProto& node);

// The draft as a one-node model at its operator version's own opset, with its outputs not yet declared.
std::shared_ptr<onnx::ModelProto> draft_to_model(const Draft& draft, const onnx::OpSchema& schema,
                                                 const std::string& name, Feeds& feeds);

}  // namespace assay
