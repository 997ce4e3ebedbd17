#include "conformance/generation/graphs/drafted_node.h"

#include "conformance/generation/draft_model.h"
#include "conformance/generation/graphs/pattern.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

constexpr int kAttempts = 6;

// The type of the first input under which the operator can read a value of the wanted type.
std::optional<std::string> choose_type(GrowingGraph& graph, const Operator& op, const GraphValue* anchor) {
  std::string wanted =
      anchor != nullptr ? type_spelling(anchor->type(), anchor->sets[0].kind()) : type_spelling(graph.style().type);
  if (graph.allows(op, wanted)) return wanted;
  const auto takes_it_elsewhere = [&](const OperatorForm::Parameter& input) {
    return input.type_name != op.form.first().type_name && op.takes_data(static_cast<int>(&input - &op.form.first())) &&
           std::ranges::count(input.types, wanted, &OperatorForm::Type::spelling) > 0;
  };
  if (anchor != nullptr && std::ranges::none_of(op.form.inputs, takes_it_elsewhere)) return std::nullopt;
  std::string in_sequence = type_spelling(graph.style().type, ValueKind::kSequence);
  if (graph.allows(op, in_sequence)) return in_sequence;
  const std::string other = one_of(graph.random(), op.form.first().types).spelling;
  return graph.allows(op, other) ? std::optional(other) : std::nullopt;
}

Flavour choose_flavour(GrowingGraph& graph, const GraphValue* anchor) {
  Random& random = graph.random();
  if (anchor != nullptr && anchor->is_tensor() && anchor->tensor().size() == 0) return Flavour::kEmpty;
  if (anchor == nullptr && graph.style().allows_empty && !graph.style().symbolic && random.chance(0.3))
    return Flavour::kEmpty;
  if (anchor == nullptr && random.chance(0.03)) return Flavour::kLarge;
  return random.chance(0.25) ? Flavour::kPlain : Flavour::kVaried;
}

// Where the anchor goes: mostly the first input that suits it, and otherwise another of its shape.
std::optional<int> anchor_position(const Draft& draft, const Operator& op, const Value& anchor, Random& random) {
  std::optional<int> position;
  for (int i = 0; i < std::ssize(draft.inputs()); ++i) {
    const Value& drawn = draft.inputs()[i].value;
    if (drawn.kind() != anchor.kind() || drawn.element_type() != anchor.element_type() || !op.takes_data(i)) continue;
    const bool has_shape = drawn.kind() == ValueKind::kTensor && drawn.tensor().shape() == anchor.tensor().shape();
    const bool may_lead = op.traits->weights.has(i) ? has_shape && random.chance(0.1) : has_shape;
    if (position ? may_lead && random.chance(0.3) : i == 0 || may_lead) position = i;
  }
  return position;
}

// A constant cannot follow a symbolic dimension, but it can broadcast along it.
Shape without_symbolic_axes(Shape shape, const GraphValue& anchor) {
  for (int64_t axis = -std::min(std::ssize(shape), anchor.tensor().rank()); axis < 0; ++axis) {
    if (anchor.varies(axis)) shape.end()[axis] = 1;
  }
  return shape;
}

Tensor elementwise_constant(const Tensor& drawn, const GraphValue& anchor, Random& random) {
  Shape shape = without_symbolic_axes(drawn.shape(), anchor);
  if (!shape.empty() && random.chance()) shape = random.chance() ? Shape() : unusual_broadcast(anchor, random);
  if (is_numeric(drawn.type()) && random.chance(0.3)) return notable_constant(drawn.type(), shape, random);
  return shape == drawn.shape() ? drawn : resampled(drawn, shape, random);
}

const GraphValue& add_operand(GrowingGraph& graph, const Operator& op, int position, const Draft::Input& input,
                              const GraphValue* anchor) {
  Random& random = graph.random();
  if (input.value.kind() != ValueKind::kTensor) return graph.add_fixed_input(input.value);
  const Tensor& drawn = input.value.tensor();
  if (input.constant) return graph.add_constant(drawn);
  if (anchor != nullptr && op.traits->shapes.has(position) && random.chance(graph.style().symbolic ? 0.4 : 0.2)) {
    if (const GraphValue* computed = add_computed_sizes(graph, drawn, *anchor)) return *computed;
  }
  if (anchor == nullptr || !op.takes_data(position))
    return random.chance(anchor == nullptr ? 0.5 : 0.92) ? graph.add_constant(drawn) : graph.add_fixed_input(drawn);

  const bool is_elementwise = op.traits->elementwise && anchor->is_tensor();
  const bool is_weight = op.traits->weights.has(position);
  if (random.chance(is_weight ? 0.9 : drawn.rank() == 0 ? 0.8 : 0.5))
    return graph.add_constant(is_elementwise ? elementwise_constant(drawn, *anchor, random) : drawn);
  const GraphValue* known = graph.pick([&](const GraphValue& value) {
    return value.is_tensor() && value.type() == drawn.type() &&
           (value.tensor().shape() == drawn.shape() ||
            (is_elementwise && drawn.rank() > 0 && value.tensor().shape() == anchor->tensor().shape()));
  });
  if (known != nullptr && !is_weight && random.chance(known == anchor ? 0.25 : 0.7)) return *known;
  return graph.add_input_beside(drawn, *anchor);
}

// It gives `node` the draft's attributes.
std::optional<Draft> follow_recipe(GrowingGraph& graph, const Operator& op, const GraphValue* anchor,
                                   onnx::NodeProto& node) {
  const std::optional<std::string> type = choose_type(graph, op, anchor);
  if (!type) return std::nullopt;
  const Flavour flavour = choose_flavour(graph, anchor);
  Draft draft(op.form, *type, flavour, Random(graph.random().bits()), 0);
  if (anchor != nullptr && anchor->is_tensor()) draft.fit_to(anchor->tensor());
  try {
    (*op.recipe)(draft);
    write_attributes(draft, *op.schema, node);
  } catch (const Draft::Skipped&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  return draft;
}

}  // namespace

Tensor notable_constant(ElementType type, const Shape& shape, Random& random) {
  const double number = is_floating(type) ? one_of(random, {0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, -1.0, 2.0, 0.5})
                        : is_signed(type) ? one_of(random, {0.0, 0.0, 1.0, 1.0, -1.0, 2.0})
                                          : one_of(random, {0.0, 1.0});
  return clone(broadcast_to(make_scalar(type, number), shape), type);
}

Shape unusual_broadcast(const GraphValue& value, Random& random) {
  const Shape full = without_symbolic_axes(value.tensor().shape(), value);
  const int64_t rank = std::ssize(full);
  Shape shape(random.chance(0.3) ? rank + 1 : random.integer(std::min<int64_t>(rank, 1), rank), 1);
  if (shape.empty() || random.chance(0.35)) return shape;
  const int64_t axis = -random.integer(1, std::ssize(shape));
  const bool is_free = -axis > rank || (full.end()[axis] == 1 && !value.varies(axis));
  shape.end()[axis] = is_free ? random.integer(2, 3) : full.end()[axis];
  return shape;
}

std::optional<onnx::NodeProto> draft_attributes(GrowingGraph& graph, const Operator& op, const GraphValue& anchor) {
  onnx::NodeProto node;
  if (!follow_recipe(graph, op, &anchor, node)) return std::nullopt;
  return node;
}

std::optional<onnx::NodeProto> draft_node(GrowingGraph& graph, const Operator& op, const GraphValue* anchor) {
  onnx::NodeProto node;
  const std::optional<Draft> followed = follow_recipe(graph, op, anchor, node);
  if (!followed) return std::nullopt;
  const Draft& draft = *followed;
  const std::vector<Draft::Input>& inputs = draft.inputs();
  const auto is_supported = [](const Draft::Input& input) { return input.value.kind() <= ValueKind::kSequence; };
  if (!std::ranges::all_of(inputs, is_supported)) return std::nullopt;

  std::optional<int> position;
  if (anchor != nullptr) {
    position = anchor_position(draft, op, anchor->sets[0], graph.random());
    if (!position) return std::nullopt;
  } else if (!inputs.empty() && inputs[0].value.kind() == ValueKind::kTensor && op.takes_data(0)) {
    position = 0;
    anchor = &graph.add_root(inputs[0].value.tensor());
  }
  node.set_op_type(op.form.name);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    node.add_input(i == position               ? anchor->name
                   : inputs[i].value.present() ? add_operand(graph, op, i, inputs[i], anchor).name
                                               : "");
  }
  // A recipe's subgraphs declare fixed shapes.
  if (!draft.graphs().empty() && anchor != nullptr && anchor->is_tensor() && anchor->has_symbolic_shape())
    return std::nullopt;
  for (int i = 0; i < draft.output_count(); ++i) node.add_output(draft.omits_output(i) ? "" : "wanted");
  return node;
}

const GraphValue* add_drafted_node(GrowingGraph& graph, const Operators& choices, const GraphValue* anchor) {
  const GrowingGraph::Mark before = graph.mark();
  for (int attempt = 0; attempt < kAttempts && !choices.empty(); ++attempt) {
    std::optional<onnx::NodeProto> node = draft_node(graph, *one_of(graph.random(), choices), anchor);
    if (node && !node->output(0).empty() && graph.add_node(*node)) {
      const GraphValue* result = graph.find(node->output(0));
      if (!result->is_dull || graph.random().chance(0.25)) return result;
    }
    graph.roll_back(before);
  }
  return nullptr;
}

}  // namespace assay
