#include "conformance/comparison/lineage.h"

#include <cmath>
#include <set>

#include "interpreter/common/status.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using Lineages = std::map<std::string, Lineage, std::less<>>;

bool is_one_of(const std::string& op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

double step_after(const Node& node, const Lineage& first_input, bool quantizes) {
  const std::string& op = node.spec().op;
  if (quantizes) return 1;
  if (op == "DequantizeLinear" && first_input.step > 0) {
    double scale = 0;
    for (const double value : widen<double>(node.input(1))) scale = std::max(scale, std::fabs(value));
    return first_input.step * scale;
  }
  const bool keeps = is_one_of(
      op, {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "MaxPool", "Relu"});
  return keeps ? first_input.step : 0;
}

// Follows one run. `noted` has the labels of the nodes that are known to meet something open.
class Tracer {
 public:
  Tracer(const onnx::GraphProto& graph, const BoundSettings& settings, std::set<std::string> noted, bool in_bodies)
      : graph_(graph), settings_(settings), noted_(std::move(noted)), noted_in_bodies_(in_bodies) {}

  void observe(int position, const Node& node) {
    const onnx::NodeProto& proto = graph_.node(position);
    const std::string& op = node.spec().op;
    labels.insert(node.spec().label);
    if (op == "Constant") return;
    Lineage inherited;
    for (const std::string_view name : names_read(proto)) {
      const Lineage source = of(name);
      const bool reads_shape = is_one_of(op, {"Shape", "Size"});
      inherited.is_open |= source.is_open && !(reads_shape && source.latitude);
      inherited.is_narrow |= source.is_narrow && !reads_shape;
      inherited.is_quantized |= source.is_quantized && !reads_shape;
    }
    const std::string first = proto.input_size() > 0 ? proto.input(0) : "";
    const bool quantizes = is_one_of(op, {"QLinearConv", "QLinearMatMul", "DynamicQuantizeLinear"}) ||
                           (op == "QuantizeLinear" && lineages_.contains(first));
    inherited.is_quantized |= quantizes;

    // An operator without a rule is a function.
    const bool has_body =
        BoundRules::find(node.spec().domain.empty() ? op : text(node.spec().domain, ".", op)) == nullptr ||
        std::ranges::any_of(proto.attribute(), &onnx::AttributeProto::has_g);
    const bool is_noted = noted_.contains(node.spec().label) || (has_body && noted_in_bodies_);
    const auto bounds = is_noted && !inherited.is_open ? derive_bounds(node, settings_) : std::nullopt;
    for (int i = 0; i < node.output_count(); ++i) {
      if (!node.wants_output(i)) continue;
      Lineage& lineage = lineages_[proto.output(i)] = inherited;
      const ElementType type = node.result(i).element_type();
      lineage.is_narrow |= is_floating(type) && info(type).bits < 32;
      if (i == 0) lineage.step = step_after(node, of(first), quantizes && is_integer(type));
      if (bounds) {
        open_as_allowed((*bounds)[i].allowance, lineage);
      } else {
        lineage.is_open |= is_noted;
      }
    }
  }

  Lineage of(std::string_view name) const {
    const auto found = lineages_.find(name);
    return found == lineages_.end() ? Lineage() : found->second;
  }

  std::set<std::string> labels;  // of the main graph's nodes

 private:
  static void open_as_allowed(const Allowance& allowance, Lineage& lineage) {
    lineage.is_open = allowance.kind == Allowance::Kind::kAnything;
    if (allowance.kind != Allowance::Kind::kBounded) return;
    lineage.is_open = std::ranges::any_of(allowance.worst, [](double allowed) { return allowed > 0; });
    if (lineage.is_open) lineage.latitude = allowance.worst;
  }

  const onnx::GraphProto& graph_;
  const BoundSettings& settings_;
  std::set<std::string> noted_;
  bool noted_in_bodies_;
  Lineages lineages_;
};

}  // namespace

std::optional<std::vector<BoundedOutput>> derive_bounds(const Node& node, const BoundSettings& settings) {
  std::vector<BoundedInput> inputs(node.input_count());
  std::vector<bool> wanted(node.output_count());
  for (int i = 0; i < node.input_count(); ++i) inputs[i].value = node.has_input(i) ? node.value(i) : Value();
  for (int i = 0; i < node.output_count(); ++i) wanted[i] = node.wants_output(i);
  if (!has_bound_rule(node.spec())) return std::nullopt;
  return derive_bounds(node.spec(), inputs, wanted, settings).outputs;
}

TracedRun run_with_lineage(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                           const BoundSettings& settings) {
  std::optional<Tracer> tracer(std::in_place, proto.graph(), settings, std::set<std::string>(), false);
  const RunOptions options{.observer = [&](int position, const Node& node) { tracer->observe(position, node); }};
  RunResult result = value_or_throw(model.run(feeds, options));

  // Notes come out only at the end of a run, so it takes a second to follow them.
  std::set<std::string> noted;
  for (const Note& note : result.notes) {
    if (note.kind == NoteKind::kUnspecified) noted.insert(note.node);
  }
  if (!noted.empty()) {
    const bool in_bodies = !std::ranges::includes(tracer->labels, noted);
    tracer.emplace(proto.graph(), settings, noted, in_bodies);
    value_or_throw(model.run(feeds, options));
  }
  TracedRun traced{std::move(result.outputs)};
  for (const auto& output : proto.graph().output()) traced.lineages.push_back(tracer->of(output.name()));
  return traced;
}

}  // namespace assay
