#include "conformance/comparison/sampling/survey.h"

#include <onnx/onnx_pb.h>

#include <ranges>

#include "interpreter/common/status.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

constexpr int64_t kLongSum = 32;

int64_t size_of(const Value& value) { return value.kind() == ValueKind::kTensor ? value.tensor().size() : 0; }

// Weights have their outputs along the first or the last axis, and the terms of each sum along the others.
bool has_long_sums(const Node& node) {
  const Traits& traits = traits_of(node.spec());
  for (int i = 0; i < node.input_count() && !traits.elementwise; ++i) {
    if (!traits.weights.has(i) || !node.has_input(i) || size_of(node.value(i)) == 0) continue;
    const Tensor& weights = node.input(i);
    if (weights.rank() >= 2 && weights.size() / std::max(weights.dim(0), weights.dim(-1)) >= kLongSum) return true;
  }
  return false;
}

bool gives_output(const onnx::GraphProto& graph, int position) {
  return std::ranges::any_of(graph.output(), [&](const onnx::ValueInfoProto& output) {
    return std::ranges::count(graph.node(position).output(), output.name()) > 0;
  });
}

struct Visit {
  int position;
  const NodeSpec* spec;
  bool mixes;
};

std::set<const NodeSpec*> buried_nodes(const onnx::GraphProto& graph, const std::vector<Visit>& visits) {
  std::set<std::string_view> exposed;
  for (const auto& output : graph.output()) exposed.insert(output.name());
  std::set<const NodeSpec*> buried;
  for (const auto& [position, spec, mixes] : std::views::reverse(visits)) {
    const onnx::NodeProto& node = graph.node(position);
    if (std::ranges::none_of(node.output(), [&](const std::string& name) { return exposed.contains(name); })) {
      buried.insert(spec);
    } else if (!mixes && !traits_of(*spec).shape_only.has(0)) {
      for (const std::string_view name : names_read(node)) exposed.insert(name);
    }
  }
  return buried;
}

}  // namespace

bool only_moves(const NodeSpec& spec) {
  const Traits& traits = traits_of(spec);
  // A local function, which has no version, may have an operator's name.
  if (spec.version == 0 || traits.computes.possible() || traits.step.possible() || traits.random.possible())
    return false;
  return !traits.copies.empty() || traits.constant || traits.shape_only.has(0);
}

Survey::Survey(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds) : model(model), feeds(feeds) {
  std::vector<Visit> visits;
  std::set<std::string, std::less<>> points;
  RunOptions options;
  options.observer = [&](int position, const Node& node) {
    visits.push_back({position, &node.spec(), has_long_sums(node)});
    if (traits_of(node.spec()).random.holds(node) && has_bound_rule(node.spec()) &&
        gives_output(proto.graph(), position))
      draws.push_back({position, &node.spec(), inputs_of(node), wanted_outputs(node)});
  };
  options.intercept = [&](Node& node, const Kernel& kernel) {
    ++steps;
    kernel(node);
    if (only_moves(node.spec())) return;
    ++computing_steps;
    for (int i = 0; i < node.input_count(); ++i) elements += node.has_input(i) ? size_of(node.value(i)) : 0;
    for (int i = 0; i < node.output_count(); ++i) elements += node.wants_output(i) ? size_of(node.result(i)) : 0;
  };
  options.reading = [&](const NodeSpec&, std::string_view point, int) {
    points.emplace(point);
    return 0;
  };
  result = value_or_throw(model.run(feeds, options));
  for (const Note& note : result.notes) {
    if (note.kind == NoteKind::kUnspecified && !points.contains(note.message)) noted.insert(note.node);
  }
  buried = buried_nodes(proto.graph(), visits);
}

}  // namespace assay
