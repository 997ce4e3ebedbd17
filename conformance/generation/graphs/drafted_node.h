#pragma once

#include "conformance/generation/graphs/growing_graph.h"

namespace assay {

// A node from the operator's own recipe that reads `anchor`, or that starts from new inputs if that is null. Its other
// operands are added to the graph, or found there; the node itself is not added. Empty if the recipe does not suit.
std::optional<onnx::NodeProto> draft_node(GrowingGraph& graph, const Operator& op, const GraphValue* anchor);

// The attributes alone of such a node.
std::optional<onnx::NodeProto> draft_attributes(GrowingGraph& graph, const Operator& op, const GraphValue& anchor);

// Adds such a node, of one of these operators, and gives its first output. Null if several attempts fail.
const GraphValue* add_drafted_node(GrowingGraph& graph, const Operators& choices, const GraphValue* anchor);

// A tensor that holds one of the numbers that optimizers look for, such as 0 or 1.
Tensor notable_constant(ElementType type, const Shape& shape, Random& random);
// A shape that broadcasts with the value's in an unusual way: it may have more axes, or a longer one.
Shape unusual_broadcast(const GraphValue& value, Random& random);

}  // namespace assay
