#pragma once

#include "interpreter/formats/tensor_proto.h"
#include "interpreter/loading/schemas.h"

namespace onnx {
class GraphProto;
}

namespace assay {

using SubgraphCompiler = FunctionRef<std::shared_ptr<const Subgraph>(const onnx::GraphProto&)>;

// The node's attributes, checked against the schema if it has one, and with that schema's defaults.
std::vector<std::pair<std::string, Attribute>> read_attributes(const onnx::NodeProto& node,
                                                               const onnx::OpSchema* schema, const ProtoSource& source,
                                                               SubgraphCompiler compile, Deviation deviation);

}  // namespace assay
