#include "conformance/comparison/model_bounds.h"

#include <onnx/onnx_pb.h>

#include <cmath>

#include "conformance/comparison/bounded.h"
#include "conformance/comparison/lineage.h"
#include "conformance/comparison/measured_bounds.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr double kContainerUlps = 8;

// The position of the one node that computes anything, if it has no body and the model's outputs are just its own.
std::optional<int> only_node(const onnx::GraphProto& graph) {
  std::optional<int> only;
  for (int i = 0; i < graph.node_size(); ++i) {
    if (graph.node(i).op_type() == "Constant" && graph.node_size() > 1) continue;
    if (only || std::ranges::any_of(graph.node(i).attribute(), &onnx::AttributeProto::has_g)) return std::nullopt;
    only = i;
  }
  const auto is_its_output = [&](const auto& output) {
    return std::ranges::count(graph.node(*only).output(), output.name()) > 0;
  };
  return only && std::ranges::all_of(graph.output(), is_its_output) ? only : std::nullopt;
}

}  // namespace

double largest_gap(const Value& a, const Value& b) {
  double gap = 0;
  if (a.kind() != b.kind()) return gap;
  if (a.kind() == ValueKind::kMap) return largest_gap(a.map().values, b.map().values);
  if (a.kind() == ValueKind::kOptional && a.optional().content && b.optional().content)
    return largest_gap(*a.optional().content, *b.optional().content);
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
    if (position == only) derived = derive_bounds(node, settings);
  };
  if (only) value_or_throw(model.run(feeds, options));
  if (!derived) return measure_bounds(proto, model, feeds, settings);

  ModelBounds bounds{.derived = true};
  const auto& names = graph.node(*only).output();
  for (const auto& output : graph.output()) {
    bounds.outputs.push_back((*derived)[std::ranges::find(names, output.name()) - names.begin()]);
    bounds.drift.push_back(largest_gap(rounded(bounds.outputs.back().exact), bounds.outputs.back().exact));
  }
  return bounds;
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
      const ElementType type = bound.exact.element_type();
      mismatch = compare(
          got[i], bound.exact,
          {.rtol = is_floating(type) ? kContainerUlps * ulp(type, 1) : 0, .atol = bounds.margin[i] * bounds.drift[i]});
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
