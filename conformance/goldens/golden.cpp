#include "conformance/goldens/golden.h"

#include <onnx/onnx_pb.h>

#include <cfloat>
#include <cmath>

#include "interpreter/common/status.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/bounds/parts.h"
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

Array<double> tolerance_around(const Tensor& stored, const BoundedOutput& bound) {
  // Rounding decides the very shape.
  if (stored.shape() != bound.exact.tensor().shape()) return absolute_tolerance({stored, {Allowance::Kind::kAnything}});
  // The stored value need not be the one that the bound is centred on.
  Array<double> tolerance = absolute_tolerance(bound);
  const Array<const double> values = widen<double>(as_reals(stored));
  const Array<const double> centre = widen<double>(as_reals(rounded(bound.exact.tensor())));
  for (int64_t i = 0; i < tolerance.size(); ++i) {
    if (std::isfinite(values[i] - centre[i])) tolerance[i] += std::fabs(values[i] - centre[i]);
  }
  return tolerance;
}

void widen_to(const Tolerance& other, Tolerance& tolerance) {
  tolerance.rtol = std::max(tolerance.rtol, other.rtol);
  tolerance.atol = std::max(tolerance.atol, other.atol);
}

Tolerance plain_tolerance_of(const Tensor& stored, const BoundedOutput& bound) {
  constexpr double kRelativeUlps = 16;
  constexpr double kWidestRtol = 0.1;
  const Tensor reals = as_reals(stored);
  if (!is_numeric(reals.type())) return kEqual;
  const double widest = is_floating(reals.type()) ? kRelativeUlps * ulp(reals.type(), 1) : 0;
  const Array<double> allowed = tolerance_around(stored, bound);
  const Array<const double> values = widen<double>(reals);
  Tolerance tolerance = admitting(allowed, values, widest);
  // In atol, the error of one huge element would let anything pass for the small ones.
  for (int shift = 3; widest > 0 && std::ldexp(widest, shift) < kWidestRtol; shift += 3) {
    const Tolerance other = admitting(allowed, values, std::ldexp(widest, shift));
    if (looseness(other, values) + values.size() < looseness(tolerance, values)) tolerance = other;
  }
  // Runners measure a complex error by its modulus.
  if (reals.type() != stored.type()) tolerance.atol *= std::sqrt(2.0);
  // What is inexact only where nothing is demanded gets ONNX's usual tolerance.
  const bool is_inexact = is_floating(reals.type()) && bound.allowance.kind != Allowance::Kind::kExact;
  return is_inexact && tolerance.rtol + tolerance.atol == 0 ? Tolerance() : tolerance;
}

// The zeros and NaN that an overflow leaves would tell other runners nothing, and let a lazy backend pass them.
void avoid_blank_outputs(Golden& golden) {
  const std::vector<Reading>& readings = golden.bounds.readings;
  const auto kept = std::ranges::find_if(readings, [&](const Reading& reading) {
    return overflowed_outputs(golden.bounds, reading) == Overflowed::kNotWholly;
  });
  if (kept == readings.begin() || kept == readings.end()) return;
  for (size_t k = 0; k < golden.outputs.size(); ++k) golden.outputs[k].second = rounded(kept->outputs[k].exact);
  golden.notes.push_back(
      {NoteKind::kUnspecified, "",
       "the overflow leaves only zeros or NaN, so the stored outputs are those of a backend that avoids it"});
}

}  // namespace

void GoldenSettings::throw_if_interrupted() const {
  if (is_interrupted()) over_limit("interrupted");
}

Tolerance Golden::plain_tolerance() const {
  Tolerance tolerance = kEqual;
  for (size_t k = 0; k < outputs.size(); ++k) widen_to(plain_tolerance(k), tolerance);
  return tolerance;
}

Tolerance Golden::plain_tolerance(size_t output) const {
  const Value& value = outputs[output].second;
  const BoundedOutput& bound = bounds.outputs()[output];
  if (value.kind() == ValueKind::kTensor) return plain_tolerance_of(value.tensor(), bound);
  const std::vector<Tensor> parts = parts_of(value);
  if (parts.size() != bound.parts.size())
    return bound.allowance.kind == Allowance::Kind::kExact && bound.parts.empty() ? kEqual : Tolerance();
  Tolerance tolerance = kEqual;
  for (size_t i = 0; i < parts.size(); ++i) widen_to(plain_tolerance_of(parts[i], bound.parts[i]), tolerance);
  return tolerance;
}

Array<double> Golden::element_tolerance(size_t output) const {
  return tolerance_around(outputs[output].second.tensor(), bounds.outputs()[output]);
}

double Golden::smallest_caught_error(bool is_shared) const {
  double least = 0;
  for (const BoundedOutput& bound : bounds.outputs()) {
    const double own = assay::smallest_caught_error(bound, is_shared);
    if (own < HUGE_VAL) least = std::max(least, own);
  }
  return least > 0 ? least : HUGE_VAL;
}

std::vector<double> Golden::rounding_drift() const {
  std::vector<double> drifts(outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    const std::vector<Tensor> stored = parts_of(outputs[k].second);
    const std::vector<Tensor> exact = parts_of(bounds.outputs()[k].exact);
    for (size_t part = 0; part < std::min(stored.size(), exact.size()); ++part) {
      if (!is_floating(stored[part].type()) || stored[part].shape() != exact[part].shape()) continue;
      const Array<const double> a = widen<double>(stored[part]);
      const Array<const double> b = widen<double>(exact[part]);
      for (int64_t i = 0; i < a.size(); ++i) {
        if (std::isfinite(a[i] - b[i])) drifts[k] = std::max(drifts[k], std::fabs(a[i] - b[i]));
      }
    }
  }
  return drifts;
}

bool Golden::is_unspecified() const { return std::ranges::count(notes, NoteKind::kUnspecified, &Note::kind) > 0; }

bool Golden::demands_no_values() const { return judged() == 0; }

std::vector<Value> Golden::output_values() const {
  std::vector<Value> values;
  values.reserve(outputs.size());
  for (const auto& [name, value] : outputs) values.push_back(value);
  return values;
}

Golden compute_golden(const Subject& subject, const GoldenSettings& settings) {
  const Model model = subject.load(settings.load);
  return subject.explaining_errors([&] {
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
    // The bounds start from a plain run, which may be the very one that is asked for.
    std::optional<RunResult> plain;
    golden.bounds = bound_model(*subject.model, model, subject.feeds, settings.bounds, {}, &plain);
    const bool is_plain =
        options.precision == Precision::kDeclared && !settings.intermediates &&
        (options.seed == 0 || std::ranges::count(plain->notes, NoteKind::kUnspecified, &Note::kind) == 0);
    RunResult result = is_plain ? *std::move(plain) : value_or_throw(model.run(subject.feeds, options));
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      golden.outputs.emplace_back(model.outputs()[i].name, rounded(result.outputs[i]));
      if (settings.unrounded) golden.unrounded.emplace_back(model.outputs()[i].name, as_float64(result.outputs[i]));
    }
    golden.notes = std::move(result.notes);
    golden.notes.insert(golden.notes.end(), golden.bounds.overflows.begin(), golden.bounds.overflows.end());
    if (options.precision == Precision::kDeclared) avoid_blank_outputs(golden);
    if (golden.bounds.readings.size() > 1) golden.bounds = centred_on(golden.output_values(), std::move(golden.bounds));
    return golden;
  });
}

}  // namespace assay
