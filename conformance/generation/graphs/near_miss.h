#pragma once

#include "conformance/generation/graphs/growing_graph.h"

namespace assay {

// Changes one thing about a node that is about to join the graph: an attribute, a constant, the order or origin of its
// operands, or the operator. The result need not be valid. False if no change suits the node.
bool change_one_thing(GrowingGraph& graph, onnx::NodeProto& node);

}  // namespace assay
