#include "conformance/comparison/model_bounds.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "conformance/comparison/bounded.h"
#include "conformance/comparison/sampling/sampled_bounds.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr size_t kMostCombinations = 32;
// Each costs a whole set of perturbed runs.
constexpr size_t kMostSampledReadings = 6;

struct Found {
  std::optional<Reading> reading;  // empty if one of those before it gives the same outputs
  Readings points;
};

// Tries the combinations of readings, those that differ least from ours first.
void explore_readings(BoundSettings settings, size_t most, ModelBounds& bounds,
                      FunctionRef<Found(const BoundSettings&)> bound) {
  std::deque<Readings> waiting = {{}};
  std::set<Readings> seen;
  for (size_t tried = 0; !waiting.empty() && tried < kMostCombinations && bounds.readings.size() < most; ++tried) {
    settings.readings = std::move(waiting.front());
    waiting.pop_front();
    // Under another reading than ours the model may make no sense.
    absl::StatusOr<Found> found = tried == 0 ? bound(settings) : guarded([&] { return bound(settings); });
    if (absl::IsResourceExhausted(found.status())) throw_if_error(found.status());
    if (!found.ok() || !found->reading) continue;
    bounds.readings.push_back(*std::move(found->reading));
    for (const auto& [point, count] : found->points) {
      if (tried == 0 && count > 1 && point != kEveryOverflow) bounds.choices.push_back(point);
      for (int reading = 1; reading < count && !settings.readings.contains(point); ++reading) {
        Readings other = settings.readings;
        other[point] = reading;
        if (seen.insert(other).second) waiting.push_back(std::move(other));
      }
    }
  }
}

// The position of the one node that computes anything, if it has no body and the model's outputs are just its own.
std::optional<int> only_node(const onnx::GraphProto& graph) {
  std::optional<int> only;
  for (int i = 0; i < graph.node_size(); ++i) {
    if (traits_of(graph.node(i).domain(), graph.node(i).op_type()).constant && graph.node_size() > 1) continue;
    if (only || std::ranges::any_of(graph.node(i).attribute(), &onnx::AttributeProto::has_g)) return std::nullopt;
    only = i;
  }
  const auto is_its_output = [&](const auto& output) {
    return std::ranges::count(graph.node(*only).output(), output.name()) > 0;
  };
  return only && std::ranges::all_of(graph.output(), is_its_output) ? only : std::nullopt;
}

// Where each of a node's outputs stands among the graph's.
std::vector<int> places_of_outputs(const onnx::GraphProto& graph, const onnx::NodeProto& node) {
  std::vector<int> places;
  for (const std::string& name : node.output()) {
    const auto found = std::ranges::find(graph.output(), name, &onnx::ValueInfoProto::name);
    places.push_back(found == graph.output().end() ? -1 : static_cast<int>(found - graph.output().begin()));
  }
  return places;
}

// Lists a node's bounds in the order of the graph's outputs.
void reorder(const onnx::GraphProto& graph, const onnx::NodeProto& node, Reading& reading) {
  std::vector<BoundedOutput> outputs;
  for (const auto& output : graph.output())
    outputs.push_back(reading.outputs[std::ranges::find(node.output(), output.name()) - node.output().begin()]);
  reading.outputs = std::move(outputs);
  for (Reading::Check& check : reading.checks) check.places = places_of_outputs(graph, node);
}

// What a backend may have had as an input of a random node. Empty if that is too vague for the draws to be judged.
std::optional<BoundedInput> input_within(const BoundedOutput& bound, bool may_be_inexact) {
  BoundedInput input{rounded(bound.exact)};
  if (bound.allowance.shape_may_differ) return std::nullopt;
  if (bound.allowance.kind == Allowance::Kind::kExact) return input;
  input.error = absolute_tolerance(bound);
  if (!may_be_inexact || std::ranges::count(*input.error, HUGE_VAL) > 0) return std::nullopt;
  return input;
}

// `sampled` has the bounds of the outputs, and then those of the inputs of the random nodes that give outputs. Each
// such node is judged as it would be alone.
Reading reading_from(const onnx::GraphProto& graph, const Survey& survey, const std::vector<BoundedOutput>& sampled,
                     const BoundSettings& settings) {
  auto next = sampled.begin() + std::ssize(survey.result.outputs);
  Reading reading{{sampled.begin(), next}};
  for (auto [position, spec, inputs, wanted] : survey.draws) {
    bool is_known = true;
    for (size_t i = 0; i < inputs.size(); ++i, ++next) {
      if (!next->exact.present()) continue;
      std::optional<BoundedInput> input = input_within(*next, i == 0);
      is_known &= input.has_value();
      if (input) inputs[i] = *std::move(input);
    }
    if (!is_known) continue;
    if (OutputCheck check = derive_bounds(*spec, inputs, wanted, settings).check)
      reading.checks.push_back({std::move(check), places_of_outputs(graph, graph.node(position))});
  }
  return reading;
}

ModelBounds sample_model(const onnx::GraphProto& graph, const Survey& survey, const BoundSettings& settings,
                         const std::set<std::string>& computed) {
  ModelBounds bounds;
  explore_readings(settings, kMostSampledReadings, bounds, [&](const BoundSettings& chosen) -> Found {
    PerturbedRuns runs(survey, chosen, computed);
    if (bounds.readings.empty()) {
      Reading ours = reading_from(graph, survey, sample_bounds(survey, runs, survey.result.outputs), chosen);
      bounds.overflows = runs.overflows();
      return {ours, runs.points()};
    }
    const std::vector<Value> outputs = runs.run_plainly();
    const auto admits = [&](const Reading& known) {
      return std::ranges::equal(outputs, known.outputs, [](const Value& output, const BoundedOutput& bound) {
        return !check_bound(rounded(output), bound).mismatch;
      });
    };
    if (std::ranges::any_of(bounds.readings, admits)) return {};
    Reading other = reading_from(graph, survey, sample_bounds(survey, runs, {}), chosen);
    return {other, runs.points()};
  });
  return bounds;
}

std::optional<ModelBounds> derive_model(const onnx::GraphProto& graph, const Model& model, const Feeds& feeds,
                                        const BoundSettings& settings, const std::set<std::string>& computed,
                                        std::optional<RunResult>* plain) {
  const std::optional<int> only = only_node(graph);
  if (!only) return std::nullopt;
  const onnx::NodeProto& proto = graph.node(*only);
  std::optional<ModelBounds> bounds;
  RunOptions options;
  options.observer = [&](int position, const Node& node) {
    if (position != only || !has_bound_rule(node.spec())) return;
    std::vector<BoundedInput> inputs = inputs_of(node);
    for (int i = 0; i < proto.input_size(); ++i) inputs[i].computed = computed.contains(proto.input(i));
    bounds = bound_node(node.spec(), inputs, wanted_outputs(node), settings);
  };
  RunResult result = value_or_throw(model.run(feeds, options));
  if (!bounds) return std::nullopt;
  if (plain != nullptr) *plain = std::move(result);
  for (Reading& reading : bounds->readings) reorder(graph, proto, reading);
  return bounds;
}

}  // namespace

BoundSettings bound_settings_for(const std::string& accumulator) {
  const ElementType type = parse_element_type(accumulator).value_or(ElementType::kUndefined);
  require(is_floating(type) && info(type).bits >= 16, "the accumulator is '", accumulator,
          "', not float16, bfloat16, float32 or float64");
  return {type};
}

ModelBounds bound_node(const NodeSpec& spec, const std::vector<BoundedInput>& inputs, const std::vector<bool>& wanted,
                       const BoundSettings& settings) {
  ModelBounds bounds{.derived = true};
  explore_readings(settings, kMostCombinations, bounds, [&](const BoundSettings& chosen) -> Found {
    NodeBounds node = derive_bounds(spec, inputs, wanted, chosen);
    Reading reading{std::move(node.outputs)};
    std::vector<int> places(wanted.size());
    std::iota(places.begin(), places.end(), 0);
    if (node.check) reading.checks.push_back({std::move(node.check), std::move(places)});
    return {std::move(reading), std::move(node.points)};
  });
  // A reading that changes nothing by itself may in a combination, so these are dropped only now.
  for (size_t i = bounds.readings.size(); i-- > 1;) {
    const auto is_same = [&](const Reading& earlier) {
      return earlier.checks.empty() && std::ranges::equal(earlier.outputs, bounds.readings[i].outputs, is_same_bound);
    };
    if (std::any_of(bounds.readings.begin(), bounds.readings.begin() + i, is_same))
      bounds.readings.erase(bounds.readings.begin() + i);
  }
  return bounds;
}

ModelBounds bound_model(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                        const BoundSettings& settings, const std::set<std::string>& computed,
                        std::optional<RunResult>* plain) {
  if (std::optional<ModelBounds> derived = derive_model(proto.graph(), model, feeds, settings, computed, plain))
    return *std::move(derived);
  Survey survey(proto, model, feeds);
  ModelBounds bounds = sample_model(proto.graph(), survey, settings, computed);
  const std::vector<bool> moved = moved_outputs(proto);
  for (Reading& reading : bounds.readings) {
    for (size_t i = 0; i < moved.size(); ++i) reading.outputs[i].signed_zeros = moved[i];
  }
  if (plain != nullptr) *plain = std::move(survey.result);
  return bounds;
}

std::optional<ModelBounds> narrow_bounds(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                                         const BoundSettings& settings) {
  if (only_node(proto.graph())) return std::nullopt;
  const Survey survey(proto, model, feeds);
  if (!survey.draws.empty()) return std::nullopt;
  PerturbedRuns runs(survey, settings, {});
  Reading ours{sample_narrow_bounds(survey, runs)};
  if (ours.outputs.empty() || !runs.overflows().empty()) return std::nullopt;
  const std::vector<bool> moved = moved_outputs(proto);
  for (size_t i = 0; i < moved.size(); ++i) ours.outputs[i].signed_zeros = moved[i];
  return ModelBounds{.readings = {ours}};
}

std::vector<bool> moved_outputs(const onnx::ModelProto& proto) {
  const onnx::GraphProto& graph = proto.graph();
  std::set<std::string_view> computed;
  for (const int position : execution_order(graph.node())) {
    const onnx::NodeProto& node = graph.node(position);
    const Traits& traits = traits_of(node.domain(), node.op_type());
    bool moves = traits.constant || (!traits.copies.empty() && !traits.computes.possible());
    for (int i = 0; i < node.input_size(); ++i) moves &= !traits.copies.has(i) || !computed.contains(node.input(i));
    for (const std::string& name : node.output()) {
      if (!moves && !name.empty()) computed.insert(name);
    }
  }
  std::vector<bool> moved;
  for (const auto& output : graph.output()) moved.push_back(!computed.contains(output.name()));
  return moved;
}

}  // namespace assay
