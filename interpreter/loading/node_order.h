#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>
#include <vector>

namespace assay {

using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// "node 'conv1' (Conv)", or "node 3 (Conv)" for one without a name.
std::string describe_node(const onnx::NodeProto& node, int position, int version = 0);

// The names that a node's subgraphs read from the scope around them.
std::vector<std::string_view> captured_names(const onnx::NodeProto& node);
// Those, and its inputs.
std::vector<std::string_view> names_read(const onnx::NodeProto& node);

// Positions in an order that puts every value before its use: the model's own order, if that does.
// A cycle is an error.
std::vector<int> execution_order(const NodeList& nodes);

}  // namespace assay
