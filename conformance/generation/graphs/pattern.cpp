#include "conformance/generation/graphs/pattern.h"

#include "conformance/generation/draft_model.h"
#include "conformance/generation/graphs/drafted_node.h"
#include "conformance/generation/graphs/idiom_values.h"
#include "conformance/generation/graphs/near_miss.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr double kChangedShare = 0.75;
constexpr double kSkippedShare = 0.05;
constexpr double kEchoedShare = 0.4;
constexpr int kPatternAttempts = 3;
constexpr size_t kMostAttributesCounted = 3;
constexpr int64_t kMostSizes = 8;

Tensor attribute_as_tensor(const onnx::AttributeProto& attribute, ElementType real_type) {
  if (attribute.has_f()) return make_scalar<double>(real_type, attribute.f());
  if (attribute.has_i()) return make_scalar<int64_t>(ElementType::kInt64, attribute.i());
  if (attribute.floats_size() == 0) return make_vector({attribute.ints().begin(), attribute.ints().end()});
  return make_tensor<double>(real_type, {attribute.floats_size()},
                             {attribute.floats().begin(), attribute.floats().end()});
}

// Copies a pattern's nodes into the graph.
class Copier {
 public:
  // `idiom` is null for a function body, whose every value is an input or is computed.
  Copier(GrowingGraph& graph, IdiomValues* idiom)
      : graph_(graph), random_(graph.random()), idiom_(idiom), folds_(random_.chance(0.65)) {}

  void bind(const std::string& name, const GraphValue* value) { bound_[name] = value; }

  const GraphValue* copy_pattern(const std::string& name, const NodeList& nodes, const std::string& output) {
    if (nodes.empty()) return nullptr;
    if (random_.chance(kChangedShare)) to_change_ = choose_place(nodes);
    return copy_whole(name, nodes, output);
  }

  // With no node changed or folded.
  const GraphValue* copy_exactly(const onnx::GraphProto& idiom) {
    folds_ = false;
    return copy_whole(idiom.name(), idiom.node(), idiom.output(0).name());
  }

 private:
  // A change that is made again to the later nodes of its kind, so that the pattern stays consistent in itself.
  struct Echo {
    Random draws;          // from which the change was made
    onnx::NodeProto node;  // as it was before
  };

  const GraphValue* copy_whole(const std::string& name, const NodeList& nodes, const std::string& output) {
    const GraphValue* result = copy_nodes(nodes) ? read(output) : nullptr;
    if (result == nullptr || result->origin != GraphValue::Origin::kComputed) return nullptr;
    graph_.patterns().push_back(name);
    return result;
  }

  // An operator with attributes can differ in more ways.
  const onnx::NodeProto* choose_place(const NodeList& nodes) {
    std::vector<const onnx::NodeProto*> places;
    for (const onnx::NodeProto& node : nodes) {
      const Operator* op = graph_.catalog().find(alternatives_of(node)[0]);
      const size_t attributes = op != nullptr && !op->traits->constant ? op->form.attributes.size() : 0;
      places.insert(places.end(), 1 + std::min(attributes, kMostAttributesCounted), &node);
    }
    return one_of(random_, places);
  }

  const GraphValue* read(const std::string& name) {
    const auto known = bound_.find(name);
    if (known != bound_.end()) return known->second;
    return bound_[name] = idiom_ != nullptr ? idiom_->make(name) : nullptr;
  }

  bool copy_nodes(const NodeList& nodes) {
    return std::ranges::all_of(nodes, [&](const onnx::NodeProto& node) { return copy_node(node); });
  }

  bool copy_node(const onnx::NodeProto& source) {
    is_change_due_ |= &source == to_change_;
    std::vector<const GraphValue*> inputs;
    for (const std::string& name : source.input()) {
      inputs.push_back(name.empty() ? nullptr : read(name));
      if (!name.empty() && inputs.back() == nullptr) return false;
    }
    if (source.domain() == "any" || source.domain() == "drawn") {
      const GraphValue* result = add_drafted_node(graph_, choices_for(source), inputs[0]);
      return result != nullptr && bind_output(source.output(0), *result);
    }
    if (&source == to_change_ && source.output_size() == 1 && !inputs.empty() && inputs[0] != nullptr &&
        random_.chance(kSkippedShare)) {
      is_change_due_ = false;
      return bind_output(source.output(0), *inputs[0]);
    }
    const Operators choices = choices_for(source);
    if (choices.empty()) return false;
    const Operator& op = *one_of(random_, choices);
    onnx::NodeProto node;
    node.set_op_type(op.form.name);
    for (const GraphValue* input : inputs) node.add_input(input != nullptr ? input->name : "");
    *node.mutable_output() = source.output();
    for (const onnx::AttributeProto& attribute : source.attribute()) {
      if (!copy_attribute(attribute, op, node)) return false;
    }
    const bool folds = folds_ || op.traits->constant;
    const bool is_changed = is_change_due_ ? add_changed(node, folds) : add_echo(op, node, folds);
    if (!is_changed && !graph_.add_node(node, folds)) return false;
    for (int i = 0; i < std::min(source.output_size(), node.output_size()); ++i) {
      if (!node.output(i).empty() && !bind_output(source.output(i), *graph_.find(node.output(i)))) return false;
    }
    return true;
  }

  // If no change to this node is valid, the next node is tried.
  bool add_changed(onnx::NodeProto& node, bool folds) {
    for (int attempt = 0; attempt < kPatternAttempts; ++attempt) {
      Echo echo{random_, node};
      if (!try_change(node, folds)) continue;
      is_change_due_ = false;
      if (random_.chance(kEchoedShare)) echo_ = std::move(echo);
      return true;
    }
    return false;
  }

  // A node is of the changed one's kind if it reads one of its constants, or has its operator and that has attributes.
  bool add_echo(const Operator& op, onnx::NodeProto& node, bool folds) {
    if (!echo_) return false;
    const auto is_shared_constant = [&](const std::string& name) {
      return !name.empty() && graph_.find(name)->is_constant() && std::ranges::count(echo_->node.input(), name) > 0;
    };
    const bool is_twin = node.op_type() == echo_->node.op_type() && !op.form.attributes.empty();
    if (!is_twin && std::ranges::none_of(node.input(), is_shared_constant)) return false;
    const Random resumed = std::exchange(random_, echo_->draws);
    const bool is_added = try_change(node, folds);
    random_ = resumed;
    return is_added;
  }

  bool try_change(onnx::NodeProto& node, bool folds) {
    if (std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g)) return false;
    const GrowingGraph::Mark before = graph_.mark();
    onnx::NodeProto changed = node;
    if (!change_one_thing(graph_, changed) || !graph_.add_node(changed, folds)) {
      graph_.roll_back(before);
      return false;
    }
    node = std::move(changed);
    return true;
  }

  bool bind_output(const std::string& name, const GraphValue& value) {
    bind(name, &value);
    return idiom_ == nullptr || idiom_->fits(name, value);
  }

  Operators choices_for(const onnx::NodeProto& source) const {
    if (source.domain() == "any") return graph_.catalog().group(source.op_type());
    Operators choices;
    for (const std::string& name : alternatives_of(source)) {
      if (const Operator* op = graph_.catalog().find(name)) choices.push_back(op);
    }
    return choices;
  }

  // An idiom gives as an attribute what some versions take as an input.
  bool copy_attribute(const onnx::AttributeProto& attribute, const Operator& op, onnx::NodeProto& node) {
    if (op.form.attributes.contains(attribute.name())) {
      onnx::AttributeProto& copy = *node.add_attribute() = attribute;
      if (idiom_ != nullptr && attribute.name() == "to")
        copy.set_i(static_cast<int64_t>(idiom_->actual_type(element_type_from_number(attribute.i()))));
      return !attribute.has_g() || copy_subgraph(attribute.g(), node, *copy.mutable_g());
    }
    const auto input = std::ranges::find(op.form.inputs, attribute.name(), &OperatorForm::Parameter::name);
    if (input == op.form.inputs.end()) return idiom_ != nullptr;
    const bool has_first_type = input->type_name == op.form.first().type_name;
    const ElementType real_type = has_first_type ? graph_.find(node.input(0))->type() : ElementType::kFloat32;
    const int position = static_cast<int>(input - op.form.inputs.begin());
    while (node.input_size() <= position) node.add_input();
    node.set_input(position, graph_.add_constant(attribute_as_tensor(attribute, real_type)).name);
    return true;
  }

  // A body is grown on the values of its node's inputs, which stand in for those of an iteration.
  bool copy_subgraph(const onnx::GraphProto& source, const onnx::NodeProto& holder, onnx::GraphProto& body) {
    if (idiom_ == nullptr) return false;
    const GrowingGraph::Mark before = graph_.mark();
    body.Clear();
    body.set_name(source.name());
    std::vector<const GraphValue*> inputs;
    for (int i = 0; i < source.input_size(); ++i) {
      inputs.push_back(&graph_.add_value(GraphValue::Origin::kBodyInput, graph_.find(holder.input(i))->sets));
      bind(source.input(i).name(), inputs.back());
      declare_as(inputs.back()->name, inputs.back()->declared_type(), *body.add_input());
    }
    const bool folded = std::exchange(folds_, false);
    const bool is_copied = copy_nodes(source.node());
    folds_ = folded;
    for (int i = 0; is_copied && i < source.output_size(); ++i) {
      const GraphValue* output = read(source.output(i).name());
      if (output == nullptr || !output->is_tensor()) return false;
      // The outputs that are carried round follow the inputs, less the iteration number.
      const GraphValue* carried = i + 1 < std::ssize(inputs) ? inputs[i + 1] : output;
      if (carried->type() != output->type() || carried->tensor().shape() != output->tensor().shape()) return false;
      declare_as(output->name, output->declared_type(), *body.add_output());
    }
    graph_.move_to_subgraph(before, body);
    return is_copied;
  }

  GrowingGraph& graph_;
  Random& random_;
  IdiomValues* idiom_;
  bool folds_;  // as an exporter does that knows the shapes
  std::map<std::string, const GraphValue*> bound_;
  const onnx::NodeProto* to_change_ = nullptr;
  bool is_change_due_ = false;
  std::optional<Echo> echo_;
};

bool is_numeric_tensor(const GraphValue& value) { return value.is_tensor() && is_numeric(value.type()); }

// One of the idioms that stand in for an operand. Its further inputs are these constants.
const GraphValue* copy_operand_idiom(GrowingGraph& graph, IdiomKind kind, const GraphValue& source,
                                     const std::map<std::string, Tensor>& constants) {
  const onnx::GraphProto& idiom = *one_of(graph.random(), idioms(kind));
  IdiomValues values(graph, idiom, &source);
  Copier copier(graph, &values);
  copier.bind(idiom.input(0).name(), &source);
  for (int i = 1; i < idiom.input_size(); ++i) {
    const Tensor& constant = constants.at(idiom.input(i).name());
    if (constant.size() == 0) return nullptr;
    copier.bind(idiom.input(i).name(), &graph.add_constant(constant));
  }
  return copier.copy_exactly(idiom);
}

// What the head of the idioms for sizes describes.
std::map<std::string, Tensor> places_of_sizes(const Tensor& wanted, const Shape& shape, Random& random) {
  const Ints sizes = to_integers(wanted);
  const int64_t rank = std::ssize(shape);
  Ints axes(sizes.size());
  Ints offsets(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    axes[i] = std::ssize(sizes) == rank ? static_cast<int64_t>(i) : random.integer(0, rank - 1);
    const auto found = std::ranges::find(shape, sizes[i]);
    if (shape[axes[i]] != sizes[i] && found != shape.end()) axes[i] = found - shape.begin();
    offsets[i] = sizes[i] - shape[axes[i]];
  }
  const int64_t start = axes[0];
  if (random.chance(0.25)) axes[0] -= rank;
  return {{"axes", make_tensor(wanted.type(), wanted.shape(), axes)},
          {"offsets", make_tensor(wanted.type(), wanted.shape(), offsets)},
          {"axis", make_scalar(wanted.type(), axes[0])},
          {"start", make_vector({start})},
          {"end", make_vector({start + wanted.size()})},
          {"rest", make_vector({sizes.begin() + 1, sizes.end()})}};
}

const GraphValue* copy_idiom(GrowingGraph& graph, const onnx::GraphProto& idiom, const GraphValue* anchor) {
  IdiomValues values(graph, idiom, anchor);
  Copier copier(graph, &values);
  const std::string& first = idiom.input(0).name();
  if (anchor != nullptr && !values.fits(first, *anchor)) return nullptr;
  copier.bind(first, anchor != nullptr ? anchor : &values.make_root());
  return copier.copy_pattern(idiom.name(), idiom.node(), idiom.output(0).name());
}

const GraphValue* copy_function(GrowingGraph& graph, const Operator& op, const GraphValue* anchor) {
  if (const int64_t size = graph.style().common_size; anchor == nullptr && size > 0) {
    const Shape shape(graph.random().integer(2, 4), size);
    anchor = &graph.add_root(draw_tensor(graph.random(), graph.style().type, shape, -4, 4));
  }
  const std::optional<onnx::NodeProto> call = draft_node(graph, op, anchor);
  const std::shared_ptr<onnx::FunctionProto> function = call ? graph.function_of(*call) : nullptr;
  if (!function) return nullptr;
  Copier copier(graph, nullptr);
  for (int i = 0; i < std::min(call->input_size(), function->input_size()); ++i)
    copier.bind(function->input(i), graph.find(call->input(i)));
  return copier.copy_pattern(op.form.name, function->node(), function->output(0));
}

const GraphValue* first_that_fits(GrowingGraph& graph, int attempts, FunctionRef<const GraphValue*()> add) {
  const GrowingGraph::Mark before = graph.mark();
  for (int attempt = 0; attempt < attempts; ++attempt) {
    if (const GraphValue* result = add()) return result;
    graph.roll_back(before);
  }
  return nullptr;
}

}  // namespace

const GraphValue* add_idiom(GrowingGraph& graph, const GraphValue* anchor) {
  if (anchor != nullptr && !is_numeric_tensor(*anchor)) return nullptr;
  return first_that_fits(graph, 2 * kPatternAttempts, [&] {
    return copy_idiom(graph, *one_of(graph.random(), idioms(IdiomKind::kPattern)), anchor);
  });
}

const GraphValue* add_function_body(GrowingGraph& graph, const GraphValue* anchor) {
  const Operators& functions = graph.catalog().functions();
  return first_that_fits(graph, functions.empty() ? 0 : kPatternAttempts,
                         [&] { return copy_function(graph, *one_of(graph.random(), functions), anchor); });
}

const GraphValue* add_computed_sizes(GrowingGraph& graph, const Tensor& wanted, const GraphValue& source) {
  if (wanted.type() != ElementType::kInt64 || wanted.rank() > 1 || wanted.size() == 0 || wanted.size() > kMostSizes ||
      !is_numeric_tensor(source) || source.tensor().rank() == 0)
    return nullptr;
  const Ints sizes = to_integers(wanted);
  // Such as the end of a Slice that takes all, from which an offset would overflow.
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < INT32_MIN || size > INT32_MAX; })) return nullptr;
  const auto constants = places_of_sizes(wanted, source.tensor().shape(), graph.random());
  // A size may well stand for another, but hardly for an axis or for no padding.
  const bool may_differ = std::ranges::min(sizes) > 0 && graph.random().chance();
  return first_that_fits(graph, 2 * kPatternAttempts, [&]() -> const GraphValue* {
    const GraphValue* result = copy_operand_idiom(graph, IdiomKind::kSizes, source, constants);
    if (result == nullptr || result->tensor().shape() != wanted.shape()) return nullptr;
    return may_differ || to_integers(result->tensor()) == sizes ? result : nullptr;
  });
}

const GraphValue* add_same_value(GrowingGraph& graph, const GraphValue& value) {
  if (!is_numeric_tensor(value) || value.type() == ElementType::kBool) return nullptr;
  return first_that_fits(graph, kPatternAttempts,
                         [&] { return copy_operand_idiom(graph, IdiomKind::kSame, value, {}); });
}

}  // namespace assay
