#include <onnx/defs/schema.h>

#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "conformance/diagnosis/trial.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

// One fault often strikes several operators. These steps put the same one of them in its case each time.
namespace assay {
namespace {

// Each stands for a kind of operator: one that does nothing, one that moves data, and activations.
constexpr std::string_view kIdle = "Identity";
constexpr std::string_view kMover = "Reshape";
constexpr std::string_view kClamp = "Relu";
constexpr std::string_view kCurve = "Sigmoid";
constexpr std::array kRepresentatives = {kIdle, kMover, kClamp, kCurve};

// A node gives way only to an operator that comes before its own, so that every search ends at the same one.
bool comes_before(std::string_view op, std::string_view other) {
  const auto place = [](std::string_view name) {
    return std::pair(std::ranges::find(kRepresentatives, name) - kRepresentatives.begin(), name);
  };
  return place(op) < place(other);
}

auto family_of(const onnx::OpSchema& schema) {
  const Traits& traits = traits_of(schema.Name());
  return std::tuple(schema.inputs().empty() ? "" : schema.inputs()[0].GetName(), traits.elementwise,
                    traits.copies.has(0), traits.shapes.has(1), traits.weights.has(1), traits.shape_only.has(0),
                    traits.quantizes, traits.dequantizes, traits.converts, traits.random.possible());
}

// The earlier operators of like traits that take the node's inputs and attributes: ReduceL1 for ReduceMax.
std::vector<std::string> relatives_of(const onnx::NodeProto& node, int opset) {
  static const std::vector<const onnx::OpSchema*> kSchemas = all_schemas(false);
  const onnx::OpSchema* own = find_schema("", node.op_type(), opset);
  std::vector<std::string> relatives;
  for (const onnx::OpSchema* other : kSchemas) {
    const auto is_taken = [&](const onnx::AttributeProto& given) { return other->attributes().contains(given.name()); };
    if (own != nullptr && other->domain().empty() && !other->deprecated() && comes_before(other->Name(), own->Name()) &&
        family_of(*other) == family_of(*own) && find_schema("", other->Name(), opset) == other &&
        other->min_input() <= node.input_size() && node.input_size() <= other->max_input() &&
        std::ranges::all_of(node.attribute(), is_taken))
      relatives.push_back(other->Name());
  }
  return relatives;
}

std::set<int> live_nodes(const Subject& subject) {
  std::set<int> live;
  for (const onnx::ValueInfoProto& output : subject.model->graph().output()) {
    for (const int position : nodes_behind(subject, output.name())) live.insert(position);
  }
  return live;
}

// Offers one node's substitutes.
class Substitution {
 public:
  Substitution(const Subject& subject, const Feeds& values, int position, Accept accept)
      : subject_(subject),
        values_(values),
        position_(position),
        node_(subject.model->graph().node(position)),
        traits_(traits_of(node_.op_type())),
        accept_(accept) {}

  bool offer() const {
    if (!canonical_domain(node_.domain()).empty() || node_.input().empty() || node_.input(0).empty() ||
        node_.output().empty() || node_.output(0).empty())
      return false;
    const bool is_alone = subject_.model->graph().node_size() == 1;
    if (!is_alone && is_stand_in(node_.op_type())) return false;
    for (const std::string& input : node_.input()) {
      const bool is_idle = !input.empty() && has_same_bits(values_.at(input), values_.at(node_.output(0)));
      if ((is_alone ? input == node_.input(0) : is_idle) && offer_unary(kIdle, input)) return true;
    }
    if (!traits_.elementwise && (traits_.copies.has(0) || traits_.selects.has(0)) && offer_mover()) return true;
    const bool is_activation = traits_.elementwise && node_.input_size() == 1;
    if (is_activation) return offer_unary(kClamp, node_.input(0)) || offer_unary(kCurve, node_.input(0));
    // Between two others, it is they that make the pattern.
    for (const std::string& input : node_.input()) {
      if (is_computed(subject_, input) && is_read(subject_, node_.output(0)) && offer_unary(kCurve, input)) return true;
    }
    return std::ranges::any_of(relatives_of(node_, subject_.outline.opset), [&](const std::string& op) {
      return offer_relative(op, false) || (traits_.elementwise && node_.input_size() == 2 && offer_relative(op, true));
    });
  }

 private:
  // The nodes that only the old one read go with it.
  bool offer_node(Subject copy, std::string_view op, const std::vector<std::string>& inputs) const {
    if (!comes_before(op, node_.op_type())) return false;
    onnx::GraphProto& graph = *copy.model->mutable_graph();
    rewrite_node(*graph.mutable_node(position_), op, inputs);
    const std::set<int> before = live_nodes(subject_);
    const std::set<int> after = live_nodes(copy);
    for (auto position = before.rbegin(); position != before.rend(); ++position) {
      if (!after.contains(*position)) graph.mutable_node()->DeleteSubrange(*position, 1);
    }
    return accept_(std::move(copy));
  }

  bool offer_unary(std::string_view op, const std::string& input) const {
    return offer_node(editable_copy(subject_), op, {input});
  }

  // The operands of a Mul may come in either order, and those of a Div may not.
  bool offer_relative(const std::string& op, bool swaps_operands) const {
    Subject copy = editable_copy(subject_);
    onnx::NodeProto& node = *copy.model->mutable_graph()->mutable_node(position_);
    node.set_op_type(op);
    if (swaps_operands) node.mutable_input()->SwapElements(0, 1);
    return accept_(std::move(copy));
  }

  bool offer_mover() const {
    const Value& input = values_.at(node_.input(0));
    const Value& result = values_.at(node_.output(0));
    if (input.kind() != ValueKind::kTensor || result.kind() != ValueKind::kTensor) return false;
    Subject copy = editable_copy(subject_);
    const std::string shape = node_.output(0) + "_shape";
    copy.feeds[shape] =
        make_vector(input.tensor().size() == result.tensor().size() ? result.tensor().shape() : Ints{-1});
    freeze_input(copy, shape);
    return offer_node(std::move(copy), kMover, {node_.input(0), shape});
  }

  const Subject& subject_;
  const Feeds& values_;
  int position_;
  const onnx::NodeProto& node_;
  const Traits& traits_;
  Accept accept_;
};

}  // namespace

bool use_like_operators(const Subject& subject, Accept accept) {
  const Feeds values = all_values(subject);
  for (int position = 0; position < subject.model->graph().node_size(); ++position) {
    if (Substitution(subject, values, position, accept).offer()) return true;
  }
  return false;
}

}  // namespace assay
