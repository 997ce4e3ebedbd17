#include "conformance/generation/graphs/near_miss.h"

#include "conformance/generation/graphs/drafted_node.h"
#include "conformance/generation/graphs/pattern.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr int kChangeAttempts = 12;
constexpr int kDraftsForAttribute = 8;

// The node, and the operand that a change would be made to.
struct Place {
  GrowingGraph& graph;
  Random& random;
  const Operator& op;
  onnx::NodeProto& node;
  int position;
  GraphValue& operand;

  bool is_numeric_constant() const { return operand.is_constant() && is_numeric(operand.type()); }
  bool replace_with(const GraphValue* value) const {
    if (value != nullptr) node.set_input(position, value->name);
    return value != nullptr;
  }
  // The first operand that is computed or fed.
  const GraphValue* data() const {
    for (const std::string& name : node.input()) {
      const GraphValue* value = graph.find(name);
      if (value != nullptr && !value->is_constant() && value->is_tensor()) return value;
    }
    return nullptr;
  }
};

int64_t nearby(int64_t number, Random& random) {
  if (number > 64 || number < -64) return random.integer(-2, 3);
  return one_of<int64_t>(random, {number + 1, number - 1, number == 0 ? 1 : 0, -1 - number});
}

template <class List>
void change_list(List& numbers, Random& random) {
  const auto one = numbers.begin() + random.integer(0, std::ssize(numbers) - 1);
  const auto other = numbers.begin() + random.integer(0, std::ssize(numbers) - 1);
  if (*one == *other) {
    *one = nearby(*one, random);
  } else {
    std::iter_swap(one, other);
  }
}

bool change_attribute(const Place& place) {
  auto& attributes = *place.node.mutable_attribute();
  if (attributes.empty()) return false;
  const auto attribute = attributes.begin() + place.random.integer(0, attributes.size() - 1);
  if (attribute->ints_size() > 0 && place.random.chance(0.8)) {
    change_list(*attribute->mutable_ints(), place.random);
  } else if (attribute->has_f()) {
    attribute->set_f(attribute->f() * one_of(place.random, {0.5F, 2.0F, 1.25F}));
  } else if (attribute->has_i() && attribute->name() == "axis") {
    attribute->set_i(nearby(attribute->i(), place.random));
  } else if (place.op.form.attributes.contains(attribute->name()) &&
             !place.op.schema->attributes().at(attribute->name()).required) {
    attributes.erase(attribute);
  } else {
    return false;
  }
  return true;
}

// Any attribute of the schema gets a value that it does not have, even by default. The recipe knows which it may have.
bool borrow_attribute(const Place& place) {
  const std::set<std::string>& names = place.op.form.attributes;
  if (names.empty() || place.data() == nullptr) return false;
  const std::string& name = *std::next(names.begin(), place.random.integer(0, std::ssize(names) - 1));
  auto& attributes = *place.node.mutable_attribute();
  const auto known = std::ranges::find(attributes, name, &onnx::AttributeProto::name);
  const std::string present =
      (known != attributes.end() ? *known : place.op.schema->attributes().at(name).default_value).SerializeAsString();
  for (int attempt = 0; attempt < kDraftsForAttribute; ++attempt) {
    const std::optional<onnx::NodeProto> drafted = draft_attributes(place.graph, place.op, *place.data());
    if (!drafted) return false;
    const auto other = std::ranges::find(drafted->attribute(), name, &onnx::AttributeProto::name);
    if (other == drafted->attribute().end() || other->SerializeAsString() == present) continue;
    (known == attributes.end() ? *attributes.Add() : *known) = *other;
    return true;
  }
  return false;
}

bool redraw_node(const Place& place) {
  if (place.data() == nullptr) return false;
  std::optional<onnx::NodeProto> drafted = draft_node(place.graph, place.op, place.data());
  if (!drafted) return false;
  place.node = *std::move(drafted);
  return true;
}

bool change_constant_values(const Place& place) {
  if (!place.is_numeric_constant() || place.operand.tensor().size() == 0) return false;
  const Tensor& old = place.operand.tensor();
  if (old.type() == ElementType::kInt64) {
    Ints numbers = to_integers(old);
    change_list(numbers, place.random);
    return place.replace_with(&place.graph.add_constant(make_tensor(old.type(), old.shape(), numbers)));
  }
  // A scale of zero or below has no agreed meaning.
  const bool keeps_sign =
      place.op.traits->quantizes || place.op.traits->dequantizes || !place.op.takes_data(place.position);
  if (!is_floating(old.type()) || (!keeps_sign && place.random.chance(0.4)))
    return place.replace_with(&place.graph.add_constant(notable_constant(old.type(), old.shape(), place.random)));
  const Array<const double> known = widen<double>(old);
  std::vector<double> numbers(known.begin(), known.end());
  const double factor = one_of(place.random, {0.5, 2.0, 1.125, 1.01, keeps_sign ? 3.0 : -1.0});
  for (double& number : numbers) number *= factor;
  return place.replace_with(&place.graph.add_constant(make_tensor(old.type(), old.shape(), numbers)));
}

bool change_constant_shape(const Place& place) {
  if (!place.is_numeric_constant() || place.data() == nullptr || !place.op.traits->elementwise) return false;
  const Shape shape = unusual_broadcast(*place.data(), place.random);
  Tensor changed = resampled(place.operand.tensor(), shape, place.random);
  // Only the first element keeps the familiar value.
  if (place.operand.tensor().size() == 1 && changed.size() > 1 && place.random.chance()) {
    changed = draw_tensor(place.random, changed.type(), shape, 0.25, 3);
    std::copy_n(place.operand.tensor().bytes(), place.operand.tensor().byte_size(), changed.mutable_bytes());
  }
  return place.replace_with(&place.graph.add_constant(changed));
}

bool feed_constant(const Place& place) {
  return place.operand.is_constant() && place.replace_with(&place.graph.add_fixed_input(place.operand.sets[0]));
}

bool compute_constant(const Place& place) {
  return place.operand.is_constant() && place.data() != nullptr && place.op.traits->shapes.has(place.position) &&
         place.replace_with(add_computed_sizes(place.graph, place.operand.tensor(), *place.data()));
}

bool omit_operand(const Place& place) {
  const auto& parameters = place.op.schema->inputs();
  if (place.position >= std::ssize(parameters) || parameters[place.position].GetOption() != onnx::OpSchema::Optional)
    return false;
  place.node.set_input(place.position, "");
  while (!place.node.input().empty() && place.node.input().rbegin()->empty()) place.node.mutable_input()->RemoveLast();
  return true;
}

bool swap_operands(const Place& place) {
  const int other = static_cast<int>(place.random.integer(0, place.node.input_size() - 1));
  if (place.node.input(other) == place.operand.name || place.node.input(other).empty() || !place.op.takes_data(other) ||
      !place.op.takes_data(place.position) || place.op.traits->quantizes || place.op.traits->dequantizes)
    return false;
  place.node.mutable_input()->SwapElements(place.position, other);
  return true;
}

bool read_another_value(const Place& place) {
  const GraphValue& old = place.operand;
  if (old.is_constant() || !old.is_tensor() || !place.op.takes_data(place.position)) return false;
  return place.replace_with(place.graph.pick([&](const GraphValue& value) {
    return &value != &old && value.is_tensor() && value.type() == old.type() &&
           value.tensor().shape() == old.tensor().shape();
  }));
}

bool insert_node(const Place& place) {
  return !place.operand.is_constant() && place.op.takes_data(place.position) &&
         place.replace_with(add_drafted_node(place.graph, place.graph.catalog().group("Elementwise"), &place.operand));
}

bool insert_idle_node(const Place& place) {
  return !place.operand.is_constant() && place.replace_with(add_same_value(place.graph, place.operand));
}

bool add_second_reader(const Place& place) {
  if (place.operand.origin != GraphValue::Origin::kComputed) return false;
  if (place.random.chance()) return place.operand.is_shown = true;
  return add_drafted_node(place.graph, place.graph.catalog().group("Operator"), &place.operand) != nullptr;
}

// One with the same attributes and number of inputs.
bool change_operator(const Place& place) {
  Operators alike;
  for (const Operator* other : place.graph.catalog().group("Operator")) {
    if (other != &place.op && other->form.attributes == place.op.form.attributes &&
        other->form.inputs.size() == place.op.form.inputs.size() &&
        other->traits->elementwise == place.op.traits->elementwise && other->takes_data(0) == place.op.takes_data(0) &&
        other->takes_data(1) == place.op.takes_data(1) &&
        other->traits->shapes.has(1) == place.op.traits->shapes.has(1) && other->traits->copies.empty() &&
        place.op.traits->copies.empty())
      alike.push_back(other);
  }
  if (!alike.empty()) place.node.set_op_type(one_of(place.random, alike)->form.name);
  return !alike.empty();
}

// Each with how often it is to be drawn.
using NodeChange = bool (*)(const Place&);
constexpr std::array<std::pair<NodeChange, int>, 14> kChanges = {{{change_attribute, 2},
                                                                  {borrow_attribute, 4},
                                                                  {redraw_node, 1},
                                                                  {change_constant_values, 2},
                                                                  {change_constant_shape, 3},
                                                                  {feed_constant, 1},
                                                                  {compute_constant, 2},
                                                                  {omit_operand, 2},
                                                                  {swap_operands, 2},
                                                                  {read_another_value, 1},
                                                                  {insert_node, 1},
                                                                  {insert_idle_node, 2},
                                                                  {add_second_reader, 1},
                                                                  {change_operator, 1}}};

NodeChange draw_change(Random& random) {
  std::vector<NodeChange> changes;
  for (const auto& [change, weight] : kChanges) changes.insert(changes.end(), weight, change);
  return one_of(random, changes);
}

}  // namespace

bool change_one_thing(GrowingGraph& graph, onnx::NodeProto& node) {
  const Operator* op = graph.catalog().find(node.op_type());
  Random& random = graph.random();
  for (int attempt = 0; attempt < kChangeAttempts && op != nullptr && node.input_size() > 0; ++attempt) {
    const int position = static_cast<int>(random.integer(0, node.input_size() - 1));
    GraphValue* operand = graph.find(node.input(position));
    if (operand != nullptr && draw_change(random)({graph, random, *op, node, position, *operand})) return true;
  }
  return false;
}

}  // namespace assay
