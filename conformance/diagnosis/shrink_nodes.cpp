#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

// The steps that take out or replace one node in the middle of a graph.
namespace assay {
namespace {

constexpr std::array<std::string_view, 3> kStandIns = {"Neg", "Abs", "Not"};

void rename_reads(onnx::GraphProto& graph, const std::string& from, const std::string& to) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    std::ranges::replace(*node.mutable_input(), from, to);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) rename_reads(*attribute.mutable_g(), from, to);
    }
  }
}

// Its outputs are no longer the graph's either.
Subject without_node(const Subject& subject, int position) {
  Subject copy = editable_copy(subject);
  onnx::GraphProto& graph = *copy.model->mutable_graph();
  for (int i = graph.output_size(); i-- > 0;) {
    if (std::ranges::count(graph.node(position).output(), graph.output(i).name()) > 0)
      graph.mutable_output()->DeleteSubrange(i, 1);
  }
  graph.mutable_node()->DeleteSubrange(position, 1);
  return copy;
}

// An operator that `undone` can invert.
std::string_view stand_in_for(ElementType type) {
  if (type == ElementType::kBool) return "Not";
  return is_floating(type) || is_signed(type) ? "Neg" : "Abs";
}

Tensor undone(const Tensor& tensor) {
  const ElementType type = tensor.type();
  if (stand_in_for(type) == "Abs") return tensor;
  const auto undo = [type](double x) { return type == ElementType::kBool ? 1 - x : -x; };
  return map<double, double>(Tensor(type, tensor.shape()), undo, tensor);
}

Subject with_stand_in(const Subject& subject, int position, const std::string& input, ElementType type) {
  Subject copy = editable_copy(subject);
  rewrite_node(*copy.model->mutable_graph()->mutable_node(position), stand_in_for(type), {input});
  return copy;
}

bool has_numbers(const Value& value) { return value.kind() == ValueKind::kTensor && is_numeric(value.element_type()); }

}  // namespace

bool is_stand_in(std::string_view op) { return std::ranges::count(kStandIns, op) > 0; }

bool is_read(const Subject& subject, const std::string& name) {
  return !name.empty() && std::ranges::any_of(subject.model->graph().node(), [&](const onnx::NodeProto& node) {
    return std::ranges::count(names_read(node), name) > 0;
  });
}

bool is_computed(const Subject& subject, const std::string& name) {
  return !name.empty() && std::ranges::any_of(subject.model->graph().node(), [&](const onnx::NodeProto& node) {
    return std::ranges::count(node.output(), name) > 0;
  });
}

void rewrite_node(onnx::NodeProto& node, std::string_view op, const std::vector<std::string>& inputs) {
  const std::string output = node.output(0);
  node.Clear();
  node.set_op_type(std::string(op));
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(output);
}

std::vector<int> nodes_behind(const Subject& subject, const std::string& value) {
  const NodeList& nodes = subject.model->graph().node();
  const std::vector<int> order = execution_order(nodes);
  std::set<std::string_view> needed = {value};
  std::vector<int> positions;
  for (auto position = order.rbegin(); position != order.rend(); ++position) {
    const onnx::NodeProto& node = nodes[*position];
    if (std::ranges::none_of(node.output(), [&](const auto& name) { return !name.empty() && needed.contains(name); }))
      continue;
    positions.push_back(*position);
    for (const std::string_view name : names_read(node)) needed.insert(name);
  }
  std::ranges::reverse(positions);
  return positions;
}

bool bypass_nodes(const Subject& subject, Accept accept) {
  const NodeList& nodes = subject.model->graph().node();
  if (nodes.size() < 2) return false;
  const Feeds values = all_values(subject);
  for (int position = 0; position < nodes.size(); ++position) {
    for (const std::string& output : nodes[position].output()) {
      if (!is_read(subject, output)) continue;
      for (const std::string& input : nodes[position].input()) {
        if (input.empty() || values.at(input).element_type() != values.at(output).element_type()) continue;
        Subject shorter = without_node(subject, position);
        rename_reads(*shorter.model->mutable_graph(), output, input);
        if (accept(std::move(shorter))) return true;
      }
    }
  }
  return false;
}

bool fold_nodes(const Subject& subject, Accept accept) {
  const NodeList& nodes = subject.model->graph().node();
  if (nodes.size() < 2) return false;
  const Feeds values = all_values(subject);
  for (int position = 0; position < nodes.size(); ++position) {
    const bool is_constant = std::ranges::none_of(names_read(nodes[position]), [&](std::string_view name) {
      return subject.feeds.contains(name) || is_computed(subject, std::string(name));
    });
    std::optional<Subject> folded;
    for (const std::string& output : nodes[position].output()) {
      if (!is_read(subject, output) || values.at(output).kind() != ValueKind::kTensor) continue;
      if (!is_constant && values.at(output).element_type() != ElementType::kInt64) continue;
      if (!folded) folded = without_node(subject, position);
      folded->feeds[output] = values.at(output);
      freeze_input(*folded, output);
    }
    if (folded && accept(*std::move(folded))) return true;
  }
  return false;
}

bool use_stand_ins(const Subject& subject, Accept accept) {
  const NodeList& nodes = subject.model->graph().node();
  if (nodes.size() < 2) return false;
  const Feeds values = all_values(subject);
  for (int position = 0; position < nodes.size(); ++position) {
    const onnx::NodeProto& node = nodes[position];
    if (is_stand_in(node.op_type()) || node.output_size() == 0 || node.output(0).empty()) continue;
    if (const Value& result = values.at(node.output(0)); is_read(subject, node.output(0)) && has_numbers(result)) {
      const std::string source = node.output(0) + "_source";
      Subject fed = with_stand_in(subject, position, source, result.element_type());
      fed.feeds[source] = undone(result.tensor());
      if (accept(std::move(fed))) return true;
    }
    for (const std::string& input : node.input()) {
      const bool is_link = is_computed(subject, input) || (!input.empty() && is_read(subject, node.output(0)));
      if (is_link && has_numbers(values.at(input)) &&
          accept(with_stand_in(subject, position, input, values.at(input).element_type())))
        return true;
    }
  }
  return false;
}

// The values inside a body are not at hand, so each stand-in is offered. One of the wrong type never reaches a backend.
bool use_stand_ins_in_bodies(const Subject& subject, Accept accept) {
  const NodeList& nodes = subject.model->graph().node();
  const auto accepts_stand_in = [&](int position, int attribute, int inner) {
    const onnx::NodeProto& node = nodes[position].attribute(attribute).g().node(inner);
    if (is_stand_in(node.op_type()) || node.output().empty()) return false;
    for (const std::string& input : node.input()) {
      for (const std::string_view op : kStandIns) {
        Subject copy = editable_copy(subject);
        onnx::NodeProto& holder = *copy.model->mutable_graph()->mutable_node(position);
        rewrite_node(*holder.mutable_attribute(attribute)->mutable_g()->mutable_node(inner), op, {input});
        // Another loop condition might never end the loop.
        const bool is_condition = op == "Not" && nodes[position].attribute(attribute).g().input_size() > 0;
        if (!input.empty() && !is_condition && accept(std::move(copy))) return true;
      }
    }
    return false;
  };
  for (int position = 0; position < nodes.size(); ++position) {
    for (int attribute = 0; attribute < nodes[position].attribute_size(); ++attribute) {
      for (int inner = 0; inner < nodes[position].attribute(attribute).g().node_size(); ++inner) {
        if (accepts_stand_in(position, attribute, inner)) return true;
      }
    }
  }
  return false;
}

}  // namespace assay
