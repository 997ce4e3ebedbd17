#include "conformance/generation/graphs/finished_model.h"

#include "absl/strings/str_join.h"
#include "conformance/generation/draft_model.h"
#include "interpreter/formats/tensor_proto.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/onnx_checker.h"

namespace assay {
namespace {

using Origin = GraphValue::Origin;
using Names = std::set<std::string_view>;

ValueType computed_type(const GraphValue& value, const GraphStyle& style) {
  ValueType type = value.declared_type();
  if (style.symbolic && type.shape) std::ranges::fill(*type.shape, Dimension());
  return type;
}

// Some exporters write every constant as a node.
const Operator* operator_for_constants(GrowingGraph& graph) {
  const Operators& all = graph.catalog().all();
  const auto found = std::ranges::find_if(all, [](const Operator* op) { return op->traits->constant; });
  return graph.random().chance(0.12) ? *found : nullptr;
}

void add_sources(GrowingGraph& graph, const Names& read, DrawnGraph& drawn) {
  onnx::GraphProto& proto = *drawn.subject.model->mutable_graph();
  const Operator* constant = operator_for_constants(graph);
  Symbols symbols;
  drawn.feeds.resize(graph.style().data_sets);
  for (const GraphValue& value : graph.values()) {
    if (!read.contains(value.name)) continue;
    if (value.origin == Origin::kInput) {
      declare_as(value.name, common_type(value.sets, &symbols), *proto.add_input());
      for (size_t set = 0; set < value.sets.size(); ++set) drawn.feeds[set][value.name] = value.sets[set];
    } else if (value.is_constant() && constant != nullptr && proto.node_size() + graph.node_count() < kMostNodes &&
               graph.allows(*constant, type_spelling(value.type()))) {
      onnx::NodeProto& node = *proto.add_node();
      node.set_op_type(constant->form.name);
      node.add_output(value.name);
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name("value");
      attribute.set_type(onnx::AttributeProto::TENSOR);
      tensor_to_proto(value.tensor(), *attribute.mutable_t());
    } else if (value.is_constant()) {
      onnx::TensorProto& initializer = *proto.add_initializer();
      tensor_to_proto(value.tensor(), initializer);
      initializer.set_name(value.name);
    }
  }
}

// What an optimizer does may depend on the order of the nodes, so at times each goes to any place after its inputs.
std::vector<const onnx::NodeProto*> order_nodes(GrowingGraph& graph) {
  const bool shuffles = graph.random().chance();
  std::vector<const onnx::NodeProto*> order;
  for (const onnx::NodeProto& node : graph.nodes()) {
    const auto inputs = names_read(node);
    const auto is_input = [&](const std::string& name) {
      return !name.empty() && std::ranges::count(inputs, name) > 0;
    };
    int64_t earliest = std::ssize(order);
    while (shuffles && earliest > 0 && std::ranges::none_of(order[earliest - 1]->output(), is_input)) --earliest;
    order.insert(order.begin() + graph.random().integer(earliest, std::ssize(order)), &node);
  }
  return order;
}

// Gives whether any output is worth judging.
bool add_nodes(GrowingGraph& graph, const Names& read, onnx::GraphProto& proto) {
  Random& random = graph.random();
  bool is_worth_judging = false;
  for (const onnx::NodeProto* next : order_nodes(graph)) {
    const onnx::NodeProto& node = *proto.add_node() = *next;
    bool is_used = std::ranges::any_of(node.output(), [&](const std::string& name) { return read.contains(name); });
    for (const std::string& name : node.output()) {
      if (name.empty()) continue;
      const GraphValue& value = *graph.find(name);
      // A node's further outputs are at times left unused.
      const bool is_output =
          read.contains(name) ? value.is_shown || random.chance(0.02) : !is_used || random.chance(0.7);
      declare_as(name, computed_type(value, graph.style()), is_output ? *proto.add_output() : *proto.add_value_info());
      is_used |= is_output;
      is_worth_judging |= is_output && !value.is_dull && value.is_tame;
    }
  }
  return is_worth_judging;
}

}  // namespace

std::optional<DrawnGraph> finish_model(GrowingGraph& graph, const std::string& name) {
  Names read;
  for (const onnx::NodeProto& node : graph.nodes()) {
    for (const std::string_view input : names_read(node)) read.insert(input);
  }
  read.erase("");
  DrawnGraph drawn{.subject = {.name = name, .model = empty_model(graph.style().opset, name)}};
  onnx::ModelProto& model = *drawn.subject.model;
  model.set_doc_string(absl::StrJoin(graph.patterns(), " "));
  add_sources(graph, read, drawn);
  if (!add_nodes(graph, read, *model.mutable_graph()) || model.graph().input().empty() || checker_objection(model))
    return std::nullopt;
  // Some tools infer no shapes of their own, and rewrite less without them.
  if (graph.style().symbolic || graph.random().chance(0.6)) model.mutable_graph()->clear_value_info();
  drawn.subject.outline = outline_of(model);
  drawn.subject.feeds = drawn.feeds[0];
  return drawn;
}

}  // namespace assay
