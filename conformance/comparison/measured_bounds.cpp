#include "conformance/comparison/measured_bounds.h"

#include <cmath>

#include "conformance/comparison/bounded.h"
#include "conformance/comparison/lineage.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/random.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Our declared-precision run rounds once a node, where a backend rounds at every step of every sum. Measured on
// onnxruntime, whole models stray up to a few tens of times our drift.
constexpr double kDriftMargin = 64;
// Where the rounding between nodes is much coarser than that within them, our drift is much like a backend's.
constexpr double kCoarseDriftMargin = 8;
constexpr double kCodes = 256;

bool is_numeric_tensor(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_numeric(value.element_type());
}

// Moves inputs by a unit in their last place: float64 ones, since between float64 nodes no rounding of ours would show,
// and those whose last place the backend may know better. Empty if there are none.
std::optional<Feeds> nudged(Feeds feeds, const std::set<std::string>& computed) {
  bool any = false;
  for (auto& [name, value] : feeds) {
    const ElementType type = value.element_type();
    if (value.kind() != ValueKind::kTensor || !is_floating(type)) continue;
    if (type != ElementType::kFloat64 && (info(type).bits != 16 || !computed.contains(name))) continue;
    Random random(0, name);
    const Array<const double> x = widen<double>(value.tensor());
    const Array<double> moved(x.shape());
    for (int64_t i = 0; i < x.size(); ++i) {
      // A whole number may be a count or an index.
      const bool stays = x[i] == std::nearbyint(x[i]) || std::isnan(x[i]);
      moved[i] = stays ? x[i] : x[i] + (random.chance() ? 1 : -1) * ulp(type, x[i]);
    }
    value = converted(moved, type);
    any = true;
  }
  return any ? std::optional(feeds) : std::nullopt;
}

// `others` are the same output in runs that round differently.
BoundedOutput measured_bound(const Value& declared, const std::vector<Value>& others, const Lineage& lineage,
                             double drift, double margin) {
  if (lineage.is_open && (!lineage.latitude || !is_numeric_tensor(declared)))
    return {declared, {Allowance::Kind::kAnything}};
  if (!is_numeric_tensor(declared)) return {declared};
  const ElementType type = declared.element_type();
  const bool is_real = is_floating(type);
  const Array<const double> centre = widen<double>(declared.tensor());
  const Array<double> worst(centre.shape());
  double squares = 0;
  for (const Value& other : others) {
    // Rounding decides the very shape.
    if (other.tensor().shape() != centre.shape()) return {declared, {Allowance::Kind::kAnything}};
    const Array<const double> values = widen<double>(other.tensor());
    for (int64_t i = 0; i < centre.size(); ++i) {
      const double gap = std::fabs(values[i] - centre[i]);
      // An intermediate overflowed in one run alone, as it may or may not in a backend.
      if (std::isfinite(centre[i]) != std::isfinite(is_real ? round_to(type, values[i]) : values[i]))
        worst[i] = INFINITY;
      if (!std::isfinite(gap)) continue;
      squares += gap * gap;
      if (!is_real) worst[i] = std::max(worst[i], gap);
    }
  }
  const Array<double> typical(centre.shape());
  const double root_mean_square = std::sqrt(squares / std::max<int64_t>(centre.size(), 1));
  for (int64_t i = 0; i < centre.size(); ++i) {
    const double besides = std::max(worst[i], lineage.step) + (lineage.latitude ? (*lineage.latitude)[i] : 0);
    const double least = is_real && std::isfinite(centre[i]) ? ulp(type, centre[i]) / 4 : 0;
    worst[i] = besides + margin * std::max(drift, least);
    typical[i] = besides + margin * std::max(root_mean_square, least);
  }
  if (!is_real && std::ranges::all_of(worst, [](double allowed) { return allowed == 0; })) return {declared};
  BoundedOutput bound{declared, {Allowance::Kind::kBounded, worst}};
  if (is_real) bound.underflow = type == ElementType::kFloat64 ? 0x1p-1022 : 0x1p-126;
  // How many codes fall to the other side of a step differs too much from run to run for a mean to say anything.
  if (!lineage.is_quantized) bound.allowance.typical = typical;
  return bound;
}

}  // namespace

ModelBounds measure_bounds(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                           const BoundSettings& settings, const std::set<std::string>& computed) {
  const auto [declared, lineages] = run_with_lineage(proto, model, feeds, settings);
  std::vector<RunResult> runs = {at_place("in double precision", [&] {
    return value_or_throw(model.run(feeds, {.precision = Precision::kDouble, .round_outputs = false}));
  })};
  if (const std::optional<Feeds> moved = nudged(feeds, computed)) {
    // Moved inputs may be invalid; but bounds must not depend on the time or memory that there was.
    absl::StatusOr<RunResult> run = model.run(*moved);
    if (run.ok() || absl::IsResourceExhausted(run.status())) runs.push_back(value_or_throw(std::move(run)));
  }
  ModelBounds bounds;
  for (size_t i = 0; i < declared.size(); ++i) {
    std::vector<Value> others;
    double drift = 0;
    for (const RunResult& run : runs) {
      others.push_back(run.outputs[i]);
      drift = std::max(drift, largest_gap(declared[i], run.outputs[i]));
    }
    // A backend's codes may fall to the other side of a step where ours do not, and later nodes spread that.
    if (lineages[i].is_quantized && lineages[i].step == 0 && is_numeric_tensor(declared[i])) {
      const Tensor& values = declared[i].tensor();
      drift = std::max(drift, largest_gap(values, Tensor::zeros(values.type(), values.shape())) / kCodes);
    }
    const bool is_coarse = lineages[i].is_quantized || (lineages[i].is_narrow && info(settings.accumulator).bits > 16);
    const double margin = is_coarse ? kCoarseDriftMargin : kDriftMargin;
    bounds.drift.push_back(drift);
    bounds.margin.push_back(margin);
    bounds.outputs.push_back(measured_bound(declared[i], others, lineages[i], drift, margin));
  }
  return bounds;
}

}  // namespace assay
