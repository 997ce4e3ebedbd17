#include "conformance/generation/graphs/growing_graph.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "conformance/generation/draft_model.h"
#include "interpreter/loading/functions.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using Origin = GraphValue::Origin;

constexpr int64_t kMostElements = 1200;
constexpr int64_t kHighestRank = 6;
constexpr double kLargestTame = 3e4;

bool is_common(ElementType type) {
  using enum ElementType;
  return std::ranges::count(std::array{kFloat32, kFloat16, kFloat64, kInt64, kInt32, kInt8, kUint8, kBool}, type) > 0;
}

bool any_real(const Value& value, bool (*test)(double)) {
  if (value.kind() == ValueKind::kSequence)
    return std::ranges::any_of(value.sequence().items, [&](const Value& item) { return any_real(item, test); });
  return value.kind() == ValueKind::kTensor && is_floating(value.element_type()) &&
         std::ranges::any_of(widen<double>(value.tensor()), test);
}

bool is_dull(const Value& value) {
  if (value.kind() != ValueKind::kTensor || !is_numeric(value.element_type())) return false;
  const Array<const double> elements = widen<double>(value.tensor());
  return elements.size() != 1 && std::ranges::adjacent_find(elements, std::not_equal_to()) == elements.end();
}

bool is_same_in_all_sets(const std::vector<Value>& sets) {
  return std::ranges::all_of(sets, [&](const Value& value) {
    if (value.kind() != ValueKind::kTensor || !is_numeric(value.element_type())) return false;
    const Tensor& first = sets[0].tensor();
    return value.tensor().shape() == first.shape() &&
           std::equal(first.bytes(), first.bytes(first.size()), value.tensor().bytes());
  });
}

}  // namespace

std::string type_spelling(ElementType type, ValueKind kind) {
  const std::string tensor = text("tensor(", info(type).onnx_name, ")");
  return kind == ValueKind::kSequence ? text("seq(", tensor, ")") : tensor;
}

bool GraphValue::varies(int64_t axis) const {
  return std::ranges::any_of(sets, [&](const Value& set) { return set.tensor().dim(axis) != tensor().dim(axis); });
}

bool GraphValue::has_symbolic_shape() const {
  return std::ranges::any_of(sets, [&](const Value& set) { return set.tensor().shape() != tensor().shape(); });
}

GraphValue* GrowingGraph::find(std::string_view name) {
  size_t position = 0;
  if (name.empty() || !absl::SimpleAtoi(name.substr(1), &position) || position >= values_.size()) return nullptr;
  return values_[position].name == name ? &values_[position] : nullptr;
}

bool GrowingGraph::allows(const Operator& op, const std::string& type) const {
  return op.takes_first(type) && (!filter_.allows_operator || filter_.allows_operator(*op.schema, type));
}

const GraphValue* GrowingGraph::pick(FunctionRef<bool(const GraphValue&)> condition) {
  std::vector<const GraphValue*> found;
  for (const GraphValue& value : values_) {
    if (!value.is_constant() && !value.is_hidden && value.is_tame && condition(value)) found.push_back(&value);
  }
  return found.empty() ? nullptr : one_of(random_, found);
}

const GraphValue& GrowingGraph::add_value(Origin origin, std::vector<Value> sets) {
  const std::string_view prefix = origin == Origin::kInput ? "x" : origin == Origin::kConstant ? "c" : "v";
  GraphValue& value = values_.emplace_back(text(prefix, values_.size()), origin, std::move(sets));
  value.is_tame = std::ranges::none_of(value.sets, [](const Value& set) {
    return any_real(set, [](double x) { return !(std::fabs(x) <= kLargestTame); });
  });
  value.is_dull = is_dull(value.sets[0]);
  return value;
}

const GraphValue& GrowingGraph::add_constant(const Value& value) {
  return add_value(Origin::kConstant, std::vector(style_.data_sets, value));
}

const GraphValue& GrowingGraph::add_fixed_input(const Value& value) {
  return add_value(Origin::kInput, std::vector(style_.data_sets, value));
}

const GraphValue& GrowingGraph::add_input(const Tensor& first, const std::vector<Shape>& shapes) {
  std::vector<Value> sets = {first};
  for (size_t set = 1; set < shapes.size(); ++set) sets.emplace_back(resampled(first, shapes[set], random_));
  return add_value(Origin::kInput, std::move(sets));
}

const GraphValue& GrowingGraph::add_root(const Tensor& first) {
  std::vector<Shape> shapes(style_.data_sets, first.shape());
  for (int count = style_.symbolic && first.rank() > 0 ? one_of(random_, {1, 1, 2}) : 0; count > 0; --count) {
    const int64_t axis = random_.chance() ? 0 : random_.integer(0, first.rank() - 1);
    for (size_t set = 1; set < shapes.size(); ++set) {
      const bool shrinks = set == 1 && first.dim(axis) != 1 && random_.chance(0.7);
      shapes[set][axis] = shrinks ? 1 : first.dim(axis) + random_.integer(1, 3);
      if (style_.allows_empty && set + 1 == shapes.size()) shapes[set][axis] = 0;
    }
  }
  return add_input(first, shapes);
}

const GraphValue& GrowingGraph::add_input_beside(const Tensor& first, const GraphValue& other) {
  std::vector<Shape> shapes(style_.data_sets, first.shape());
  const int64_t shared = other.is_tensor() ? std::min(first.rank(), other.tensor().rank()) : 0;
  for (int64_t axis = -shared; axis < 0; ++axis) {
    if (first.dim(axis) != other.tensor().dim(axis)) continue;
    for (size_t set = 1; set < shapes.size(); ++set) shapes[set].end()[axis] = other.tensor(set).dim(axis);
  }
  return add_input(first, shapes);
}

std::vector<std::vector<Value>> GrowingGraph::run(const onnx::NodeProto& node, const RunOptions& options) {
  const std::shared_ptr<onnx::ModelProto> proto = empty_model(style_.opset, "trial");
  onnx::GraphProto& graph = *proto->mutable_graph();
  onnx::NodeProto& copy = *graph.add_node() = node;
  std::vector<const GraphValue*> inputs;
  for (const std::string_view name : names_read(node)) {
    if (name.empty()) continue;
    const GraphValue* value = find(name);
    if (value == nullptr || value->is_hidden) return {};
    if (std::ranges::count(inputs, value) > 0) continue;
    inputs.push_back(value);
    declare_as(value->name, value->declared_type(), *graph.add_input());
  }
  for (int i = 0; i < copy.output_size(); ++i) {
    if (copy.output(i).empty()) continue;
    copy.set_output(i, text("result", i));
    graph.add_output()->set_name(copy.output(i));
  }
  const absl::StatusOr<Model> model = Model::from_proto(proto, {.strict = true});
  if (!model.ok()) return {};
  std::vector<std::vector<Value>> outputs(graph.output_size());
  for (int set = 0; set < style_.data_sets; ++set) {
    Feeds feeds;
    for (const GraphValue* input : inputs) feeds.emplace(input->name, input->sets[set]);
    absl::StatusOr<RunResult> result = model->run(feeds, options);
    if (!result.ok() || !result->notes.empty() || vanishes(traits_of(node.op_type()), feeds, result->outputs))
      return {};
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(std::move(result->outputs[i]));
  }
  return outputs;
}

bool GrowingGraph::admits(const GraphValue& result, bool from_tame_values) const {
  if (!is_common(result.type()) && result.type() != style_.type && !style_.allows_rare_types) return false;
  if (!result.is_tame && from_tame_values) return false;
  return std::ranges::all_of(result.sets, [&](const Value& value) {
    if (!result.is_tame && any_real(value, [](double x) { return std::isnan(x); })) return false;
    if (value.kind() == ValueKind::kSequence) return !value.sequence().items.empty();
    if (value.kind() != ValueKind::kTensor) return false;
    const Tensor& tensor = value.tensor();
    return tensor.rank() == result.tensor().rank() && tensor.rank() <= kHighestRank && tensor.size() <= kMostElements &&
           (tensor.size() > 0 || style_.allows_empty || result.is_constant());
  });
}

bool GrowingGraph::filter_allows(const Operator& op, const onnx::NodeProto& node) {
  if (!filter_.allows_operator && !filter_.allows_node) return true;
  const auto values_of = [&](const auto& names) {
    std::vector<Value> values;
    values.reserve(names.size());
    for (const std::string& name : names) values.push_back(name.empty() ? Value() : find(name)->sets[0]);
    return values;
  };
  const std::vector<Value> inputs = values_of(node.input());
  const std::vector<Value> outputs = values_of(node.output());
  const Value& first = inputs.empty() ? outputs[0] : inputs[0];
  const std::string type =
      first.present() ? type_spelling(first.element_type(), first.kind()) : op.form.first().types[0].spelling;
  return allows(op, type) && (!filter_.allows_node || filter_.allows_node({*op.schema, type, node, inputs, outputs}));
}

bool GrowingGraph::add_node(onnx::NodeProto& node, bool folds) {
  const Operator* op = catalog_.find(node.op_type());
  if (op == nullptr || node_count_ >= kMostNodes) return false;
  // A wrong type is the commonest fault, and costs less to find here than by a run.
  const GraphValue* first = node.input_size() > 0 ? find(node.input(0)) : nullptr;
  if (first != nullptr && !op->takes_first(type_spelling(first->type(), first->sets[0].kind()))) return false;
  std::vector<std::vector<Value>> outputs = run(node, {});
  if (outputs.empty()) return false;

  bool from_tame_values = node.input_size() > 0;
  folds = folds && !op->traits->branches && op->traits->first_body_inputs == nullptr &&
          std::ranges::all_of(outputs, is_same_in_all_sets);
  for (int i = 0; i < node.input_size(); ++i) {
    const GraphValue* input = find(node.input(i));
    from_tame_values &= input == nullptr || input->is_tame;
    folds &= input == nullptr || input->is_constant() || op->traits->shape_only.has(i);
  }
  const Mark before = mark();
  onnx::NodeProto named = node;
  bool is_kept = true;
  auto output = outputs.begin();
  for (std::string& name : *named.mutable_output()) {
    if (name.empty()) continue;
    name = add_value(folds ? Origin::kConstant : Origin::kComputed, std::move(*output++)).name;
    is_kept &= admits(values_.back(), from_tame_values);
  }
  if (!is_kept || (!folds && !filter_allows(*op, named))) {
    roll_back(before);
    return false;
  }
  *node.mutable_output() = named.output();
  if (!folds) {
    nodes_.push_back(std::move(named));
    ++node_count_;
  }
  return true;
}

std::shared_ptr<onnx::FunctionProto> GrowingGraph::function_of(const onnx::NodeProto& node) {
  std::shared_ptr<onnx::FunctionProto> function;
  RunOptions options;
  options.observer = [&](int, const Node& running) {
    if (!function) function = function_body(*catalog_.find(node.op_type())->schema, style_.opset, node, running);
  };
  return run(node, options).empty() ? nullptr : function;
}

void GrowingGraph::roll_back(const Mark& mark) {
  values_.resize(mark.values);
  nodes_.resize(mark.nodes);
  node_count_ = mark.node_count;
  patterns_.resize(mark.patterns);
}

void GrowingGraph::move_to_subgraph(const Mark& mark, onnx::GraphProto& subgraph) {
  for (size_t i = mark.nodes; i < nodes_.size(); ++i) *subgraph.add_node() = std::move(nodes_[i]);
  nodes_.resize(mark.nodes);
  for (size_t i = mark.values; i < values_.size(); ++i)
    values_[i].is_hidden = values_[i].origin == Origin::kComputed || values_[i].origin == Origin::kBodyInput;
}

}  // namespace assay
