#pragma once

#include "conformance/generation/graphs/growing_graph.h"

namespace assay {

// The graph as a model, with the feeds of each data set and no goldens yet. Its outputs are the values that no node
// reads, and a few that some do. Empty if they are all dull, or if ONNX's checker or its shape inference disagrees with
// any value.
std::optional<DrawnGraph> finish_model(GrowingGraph& graph, const std::string& name);

}  // namespace assay
