#include "conformance/goldens/golden.h"

#include <onnx/onnx_pb.h>

#include <cfloat>
#include <cmath>

#include "conformance/comparison/bounded.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Value as_float64(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_floating(value.element_type())
             ? converted(value.tensor(), ElementType::kFloat64)
             : rounded(value);
}

// Errors in proportion to the value go into rtol, up to `widest`; the rest into atol.
Tolerance admitting(const Array<double>& allowed, const Array<const double>& values, double widest) {
  Tolerance tolerance{.rtol = 0, .atol = 0};
  for (int64_t i = 0; i < allowed.size(); ++i) {
    if (!std::isfinite(allowed[i]) || !std::isfinite(values[i]) || allowed[i] == 0) continue;
    const double relative = std::min(allowed[i] / std::fabs(values[i]), widest);
    tolerance.rtol = std::max(tolerance.rtol, relative);
    tolerance.atol = std::max(tolerance.atol, allowed[i] - relative * std::fabs(values[i]));
  }
  return tolerance;
}

// The binary exponents of what it allows each element, added up.
int64_t looseness(const Tolerance& tolerance, const Array<const double>& values) {
  int64_t total = 0;
  for (const double value : values) {
    if (std::isfinite(value))
      total += std::ilogb(std::clamp(tolerance.atol + tolerance.rtol * std::fabs(value), DBL_MIN, DBL_MAX));
  }
  return total;
}

}  // namespace

void GoldenSettings::throw_if_interrupted() const {
  if (is_interrupted()) over_limit("interrupted");
}

Tolerance Golden::plain_tolerance() const {
  Tolerance tolerance{.rtol = 0, .atol = 0};
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!is_floating(bounds.outputs[k].exact.element_type())) continue;
    const Tolerance own = plain_tolerance(k);
    tolerance.rtol = std::max(tolerance.rtol, own.rtol);
    tolerance.atol = std::max(tolerance.atol, own.atol);
  }
  return tolerance;
}

Tolerance Golden::plain_tolerance(size_t output) const {
  constexpr double kRelativeUlps = 16;
  constexpr double kWidestRtol = 0.1;
  const Value& value = outputs[output].second;
  const ElementType type = value.element_type();
  const double widest = is_floating(type) ? kRelativeUlps * ulp(type, 1) : 0;
  if (value.kind() != ValueKind::kTensor || !is_numeric(type))
    return {.rtol = widest, .atol = (bounds.derived ? kRelativeUlps : bounds.margin[output]) * bounds.drift[output]};
  const Array<double> allowed = element_tolerance(output);
  const Array<const double> values = widen<double>(value.tensor());
  Tolerance tolerance = admitting(allowed, values, widest);
  // In atol, the error of one huge element would let anything pass for the small ones.
  for (int shift = 3; widest > 0 && std::ldexp(widest, shift) < kWidestRtol; shift += 3) {
    const Tolerance other = admitting(allowed, values, std::ldexp(widest, shift));
    if (looseness(other, values) + values.size() < looseness(tolerance, values)) tolerance = other;
  }
  return tolerance;
}

Array<double> Golden::element_tolerance(size_t output) const {
  const BoundedOutput& bound = bounds.outputs[output];
  const Tensor& stored = outputs[output].second.tensor();
  // Rounding decides the very shape.
  if (stored.shape() != bound.exact.tensor().shape()) return absolute_tolerance({stored, {Allowance::Kind::kAnything}});
  // Under double precision the stored value is not the one that the bound is centred on.
  Array<double> tolerance = absolute_tolerance(bound);
  const Array<const double> values = widen<double>(stored);
  const Array<const double> centre = widen<double>(rounded(bound.exact.tensor()));
  for (int64_t i = 0; i < tolerance.size(); ++i) {
    if (std::isfinite(values[i] - centre[i])) tolerance[i] += std::fabs(values[i] - centre[i]);
  }
  return tolerance;
}

bool Golden::is_unspecified() const { return std::ranges::count(notes, NoteKind::kUnspecified, &Note::kind) > 0; }

bool Golden::demands_no_values() const { return std::ranges::all_of(bounds.outputs, demands_nothing); }

std::vector<Value> Golden::output_values() const {
  std::vector<Value> values;
  values.reserve(outputs.size());
  for (const auto& [name, value] : outputs) values.push_back(value);
  return values;
}

Golden compute_golden(const Subject& subject, const GoldenSettings& settings) {
  const Model model = subject.load(settings.load);
  return at_place(subject.model_path.native(), [&] {
    const TimeLimit limit(settings.time_limit_seconds, settings.interrupted);
    Golden golden;
    for (const ValueInfo& input : subject.outline.inputs) {
      if (subject.feeds.contains(input.name)) golden.inputs.emplace_back(*subject.feeds.find(input.name));
    }
    RunOptions options{.precision = settings.unrounded ? Precision::kDouble : settings.precision,
                       .round_outputs = false,
                       .seed = settings.seed.value_or(0)};
    if (settings.intermediates) {
      options.observer = [&](int position, const Node& node) {
        for (int i = 0; i < node.output_count(); ++i) {
          if (node.wants_output(i))
            golden.intermediates.emplace_back(
                subject.model->graph().node(position).output(i),
                settings.unrounded ? as_float64(node.result(i)) : rounded(node.result(i)));
        }
      };
    }
    RunResult result = value_or_throw(model.run(subject.feeds, options));
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      golden.outputs.emplace_back(model.outputs()[i].name, rounded(result.outputs[i]));
      if (settings.unrounded) golden.unrounded.emplace_back(model.outputs()[i].name, as_float64(result.outputs[i]));
    }
    golden.notes = std::move(result.notes);
    golden.bounds = bound_model(*subject.model, model, subject.feeds, settings.bounds);
    return golden;
  });
}

}  // namespace assay
