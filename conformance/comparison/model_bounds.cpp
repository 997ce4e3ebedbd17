#include "conformance/comparison/model_bounds.h"

#include <onnx/onnx_pb.h>

#include <cmath>

#include "conformance/comparison/bounded.h"
#include "conformance/generation/random.h"
#include "interpreter/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Our declared-precision run rounds once a node, where a backend rounds at every step of every sum. Measured on
// onnxruntime, whole models stray up to a few tens of times our drift.
constexpr double kDriftMargin = 64;
constexpr double kNarrowDriftMargin = 8;

// The position of the one node that computes anything, if the model's outputs are just its outputs.
std::optional<int> only_node(const onnx::GraphProto& graph) {
  std::optional<int> only;
  for (int i = 0; i < graph.node_size(); ++i) {
    if (graph.node(i).op_type() == "Constant" && graph.node_size() > 1) continue;
    if (only) return std::nullopt;
    only = i;
  }
  const auto is_its_output = [&](const auto& output) {
    return std::ranges::count(graph.node(*only).output(), output.name()) > 0;
  };
  return only && std::ranges::all_of(graph.output(), is_its_output) ? only : std::nullopt;
}

double largest_gap(const Value& a, const Value& b) {
  double gap = 0;
  if (a.kind() == ValueKind::kSequence && a.sequence().items.size() == b.sequence().items.size()) {
    for (size_t i = 0; i < a.sequence().items.size(); ++i)
      gap = std::max(gap, largest_gap(a.sequence().items[i], b.sequence().items[i]));
  }
  if (a.kind() != ValueKind::kTensor || !is_floating(a.element_type()) || a.tensor().shape() != b.tensor().shape())
    return gap;
  const Array<const double> x = widen<double>(a.tensor());
  const Array<const double> y = widen<double>(b.tensor());
  for (int64_t i = 0; i < x.size(); ++i) {
    if (std::isfinite(x[i] - y[i])) gap = std::max(gap, std::fabs(x[i] - y[i]));
  }
  return gap;
}

// Moves each float64 input by a unit in its last place: between float64 nodes, no rounding of ours would show.
Feeds nudged(Feeds feeds) {
  for (auto& [name, value] : feeds) {
    if (value.kind() != ValueKind::kTensor || value.element_type() != ElementType::kFloat64) continue;
    Random random(0, name);
    const Array<const double> x = widen<double>(value.tensor());
    const Array<double> moved(x.shape());
    for (int64_t i = 0; i < x.size(); ++i)
      moved[i] = x[i] == std::nearbyint(x[i]) ? x[i] : std::nextafter(x[i], random.chance() ? INFINITY : -INFINITY);
    value = moved;
  }
  return feeds;
}

BoundedOutput measured_bound(const Value& declared, const Value& wide, double drift) {
  if (declared.kind() != ValueKind::kTensor || !is_floating(declared.element_type())) return {declared};
  const bool agree = declared.tensor().shape() == wide.tensor().shape();
  const Array<const double> centre = widen<double>(declared.tensor());
  const ElementType type = declared.element_type();
  const double margin = info(type).bits < 32 ? kNarrowDriftMargin : kDriftMargin;
  const Array<double> worst(centre.shape());
  for (int64_t i = 0; i < centre.size(); ++i) worst[i] = margin * std::max(agree ? drift : 0, ulp(type, centre[i]) / 4);
  return {declared, {Allowance::Kind::kBounded, worst}};
}

ModelBounds measure_against(const RunResult& wide, const Model& model, const Feeds& feeds) {
  ModelBounds bounds;
  const RunResult declared = value_or_throw(model.run(feeds));
  const bool has_doubles =
      std::ranges::any_of(feeds, [](const auto& feed) { return feed.second.element_type() == ElementType::kFloat64; });
  const absl::StatusOr<RunResult> moved = has_doubles ? model.run(nudged(feeds)) : declared;
  const bool is_open = std::ranges::count(declared.notes, NoteKind::kUnspecified, &Note::kind) > 0;
  for (size_t i = 0; i < declared.outputs.size(); ++i) {
    const Value& output = declared.outputs[i];
    bounds.drift.push_back(
        std::max(largest_gap(output, wide.outputs[i]), moved.ok() ? largest_gap(output, moved->outputs[i]) : 0));
    bounds.outputs.push_back(measured_bound(output, wide.outputs[i], bounds.drift[i]));
    if (is_open) bounds.outputs.back().allowance = {Allowance::Kind::kAnything};
  }
  return bounds;
}

}  // namespace

BoundSettings bound_settings_for(const std::string& accumulator) {
  const ElementType type = parse_element_type(accumulator).value_or(ElementType::kUndefined);
  require(is_floating(type) && info(type).bits >= 16, "the accumulator is '", accumulator,
          "', not float16, bfloat16, float32 or float64");
  return {type};
}

ModelBounds bound_model(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                        const BoundSettings& settings) {
  const onnx::GraphProto& graph = proto.graph();
  const std::optional<int> only = only_node(graph);
  std::optional<std::vector<BoundedOutput>> derived;
  RunOptions options{.precision = Precision::kDouble, .round_outputs = false};
  options.observer = [&](int position, const Node& node) {
    if (position != only) return;
    std::vector<BoundedInput> inputs;
    std::vector<bool> wanted;
    for (int i = 0; i < node.input_count(); ++i) inputs.push_back({node.has_input(i) ? node.value(i) : Value()});
    for (int i = 0; i < node.output_count(); ++i) wanted.push_back(node.wants_output(i));
    derived = derive_bounds(node.spec(), inputs, wanted, settings);
  };
  const RunResult wide = value_or_throw(model.run(feeds, options));

  ModelBounds bounds{.derived = derived.has_value()};
  if (derived) {
    const auto& names = graph.node(*only).output();
    for (const auto& output : graph.output()) {
      bounds.outputs.push_back((*derived)[std::ranges::find(names, output.name()) - names.begin()]);
      bounds.drift.push_back(largest_gap(rounded(bounds.outputs.back().exact), bounds.outputs.back().exact));
    }
    return bounds;
  }

  return measure_against(wide, model, feeds);
}

ModelBounds measure_bounds(const Model& model, const Feeds& feeds) {
  return measure_against(value_or_throw(model.run(feeds, {.precision = Precision::kDouble, .round_outputs = false})),
                         model, feeds);
}

std::optional<Mismatch> check_outputs(const std::vector<Value>& got, const std::vector<Value>& stored,
                                      const ModelBounds& bounds, const std::vector<ValueInfo>& declared) {
  if (got.size() != bounds.outputs.size())
    return Mismatch{text("got ", got.size(), " outputs, expected ", bounds.outputs.size())};
  for (size_t i = 0; i < got.size(); ++i) {
    const BoundedOutput bound = stored.empty() ? bounds.outputs[i] : centred_on(stored[i], bounds.outputs[i]);
    std::optional<Mismatch> mismatch;
    if (bound.exact.kind() != ValueKind::kTensor && !bounds.derived &&
        bound.allowance.kind != Allowance::Kind::kAnything) {
      // The tensors in a container share one figure.
      mismatch = compare(got[i], bound.exact,
                         {.rtol = kNarrowDriftMargin *
                                  (is_floating(bound.exact.element_type()) ? ulp(bound.exact.element_type(), 1) : 0),
                          .atol = kNarrowDriftMargin * bounds.drift[i]});
    } else {
      mismatch = check_bound(got[i], bound).mismatch;
    }
    if (!mismatch) continue;
    mismatch->message = text("output ", i, " '", declared[i].name, "': ", mismatch->message);
    return mismatch;
  }
  return std::nullopt;
}

}  // namespace assay
