#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

// Every value of the main graph, and what each node's body is given on its first iteration.
struct FirstIterations {
  explicit FirstIterations(const Subject& subject) : inputs(subject.model->graph().node_size()) {
    values = all_values(subject, [&](int position, const Node& node) {
      const auto first_inputs = traits_of(node.spec()).first_body_inputs;
      if (first_inputs != nullptr) inputs[position] = first_inputs(node);
    });
  }

  Feeds values;
  std::vector<std::vector<Value>> inputs;
};

}  // namespace

// Delta debugging: keeps one part, or drops one, at ever finer grain.
bool drop_nodes(const Subject& subject, Accept accept) {
  const std::vector<int> order = execution_order(subject.model->graph().node());
  const size_t count = order.size();
  if (count < 2) return false;
  const Feeds values = all_values(subject);
  for (size_t parts = 2; parts < 2 * count; parts *= 2) {
    const size_t grain = std::min(parts, count);
    for (const bool keep : {true, false}) {
      for (size_t part = 0; part < grain && (keep || grain > 2); ++part) {
        std::vector<int> positions;
        for (size_t i = 0; i < count; ++i) {
          if ((i * grain / count == part) == keep) positions.push_back(order[i]);
        }
        if (accept(extract_nodes(subject, positions, values))) return true;
      }
    }
  }
  return false;
}

bool open_bodies(const Subject& subject, Accept accept) {
  if (subject.model->functions_size() > 0) {
    Subject inlined = editable_copy(subject);
    inline_functions(inlined, false);
    if (inlined.model->functions_size() < subject.model->functions_size() && accept(inlined)) return true;
  }
  std::optional<FirstIterations> first;
  for (int position = 0; position < subject.model->graph().node_size(); ++position) {
    for (const onnx::AttributeProto& attribute : subject.model->graph().node(position).attribute()) {
      if (!attribute.has_g()) continue;
      if (!first) first.emplace(subject);
      const std::vector<Value>& inputs = first->inputs[position];
      if (std::ssize(inputs) != attribute.g().input_size()) continue;
      Subject body = editable_copy(subject);
      body.feeds = first->values;
      *body.model->mutable_graph() = attribute.g();
      for (size_t i = 0; i < inputs.size(); ++i) body.feeds[attribute.g().input(i).name()] = inputs[i];
      if (accept(body)) return true;
    }
  }
  return false;
}

bool drop_optional_parts(const Subject& subject, Accept accept) {
  const auto accepts_edit = [&](const auto& edit) {
    Subject copy = editable_copy(subject);
    edit(*copy.model->mutable_graph());
    return accept(copy);
  };
  const onnx::GraphProto& graph = subject.model->graph();
  for (int i = 0; i < graph.output_size() && graph.output_size() > 1; ++i) {
    if (accepts_edit([i](onnx::GraphProto& g) { g.mutable_output()->DeleteSubrange(i, 1); })) return true;
  }
  for (int n = 0; n < graph.node_size(); ++n) {
    if (graph.node(n).input_size() > 1 &&
        accepts_edit([n](onnx::GraphProto& g) { g.mutable_node(n)->mutable_input()->RemoveLast(); }))
      return true;
    for (int i = 0; i < graph.node(n).attribute_size(); ++i) {
      if (accepts_edit([n, i](onnx::GraphProto& g) { g.mutable_node(n)->mutable_attribute()->DeleteSubrange(i, 1); }))
        return true;
    }
  }
  return false;
}

}  // namespace assay
