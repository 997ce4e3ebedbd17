#pragma once

#include "conformance/goldens/golden.h"

namespace onnx {
class NodeProto;
class OpSchema;
}  // namespace onnx

namespace assay {

// A node that a graph is about to gain, with the values of its first data set.
struct ProposedNode {
  const onnx::OpSchema& schema;
  const std::string& type;  // of its first input, or of its first output if it has none, as the schema spells it
  const onnx::NodeProto& proto;
  const std::vector<Value>& inputs;  // omitted ones are absent
  const std::vector<Value>& outputs;
};

// Lets a caller avoid what a backend lacks or gets wrong. Where a member is empty, anything is allowed.
struct GraphFilter {
  // Asked first and often, so that no time goes to an operator version and type that is ruled out.
  std::function<bool(const onnx::OpSchema& schema, const std::string& type)> allows_operator;
  // Asked of each node that has run, before it joins the graph.
  std::function<bool(const ProposedNode& node)> allows_node;
  // For the opset of the default domain.
  std::function<bool(int opset)> allows_opset;
  bool allows_symbolic_dimensions = true;
};

// A case of several nodes in memory. `case_files(subject, goldens, settings)` turns it into a folder's files.
struct DrawnGraph {
  Subject subject;              // with its outputs declared, and with the feeds of the first data set
  std::vector<Feeds> feeds;     // of each data set, for one prepared model
  std::vector<Golden> goldens;  // of each data set
  GoldenSettings settings;
};

// "test_graph_000042". It does not depend on the seed.
std::string graph_name(int64_t number);

// Graph `number` of `seed`: the same for the same arguments, on any thread, whichever graphs were drawn before it.
// It is empty only if the filter leaves too little to build from. Any number of threads may call it at once.
std::optional<DrawnGraph> draw_graph(uint64_t seed, int64_t number, const GraphFilter& filter = {});

}  // namespace assay
