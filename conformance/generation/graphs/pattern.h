#pragma once

#include "conformance/generation/graphs/growing_graph.h"

// Patterns are the runs of nodes that optimizers look for. More often than not, one is changed in one place.
// Each function gives the pattern's first output. If it does not fit, it gives null and leaves the graph as it was.
namespace assay {

// One of idioms.txt, reading `anchor`, or new inputs if that is null.
const GraphValue* add_idiom(GrowingGraph& graph, const GraphValue* anchor);
// ONNX's definition of an operator in terms of others.
const GraphValue* add_function_body(GrowingGraph& graph, const GraphValue* anchor);

// Nodes that read sizes off the shape of `source`, to stand where the constant `wanted` would. The result has that
// constant's type and shape, and its values where the shape has them; in other data sets it follows the shape.
const GraphValue* add_computed_sizes(GrowingGraph& graph, const Tensor& wanted, const GraphValue& source);
// Nodes that leave a value as it is.
const GraphValue* add_same_value(GrowingGraph& graph, const GraphValue& value);

}  // namespace assay
