#include "conformance/goldens/golden.h"

#include <onnx/onnx_pb.h>

#include <cmath>

#include "conformance/comparison/bounded.h"
#include "interpreter/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Value as_float64(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_floating(value.element_type())
             ? converted(value.tensor(), ElementType::kFloat64)
             : rounded(value);
}

}  // namespace

Tolerance Golden::plain_tolerance() const {
  // Errors in proportion to the value go into rtol, up to this many units in the last place; the rest into atol.
  constexpr double kRelativeUlps = 16;
  Tolerance tolerance{.rtol = 0, .atol = 0};
  for (size_t k = 0; k < outputs.size(); ++k) {
    const BoundedOutput& bound = bounds.outputs[k];
    if (!is_floating(bound.exact.element_type())) continue;
    const double epsilon = ulp(bound.exact.element_type(), 1);
    if (bound.exact.kind() != ValueKind::kTensor) {
      tolerance.rtol = std::max(tolerance.rtol, kRelativeUlps * epsilon);
      tolerance.atol = std::max(tolerance.atol, kRelativeUlps * bounds.drift[k]);
      continue;
    }
    const Array<double> allowed = absolute_tolerance(bound);
    const Array<const double> values = widen<double>(rounded(bound.exact.tensor()));
    for (int64_t i = 0; i < allowed.size(); ++i) {
      if (!std::isfinite(allowed[i]) || !std::isfinite(values[i]) || allowed[i] == 0) continue;
      const double relative = std::min(allowed[i] / std::fabs(values[i]), kRelativeUlps * epsilon);
      tolerance.rtol = std::max(tolerance.rtol, relative);
      tolerance.atol = std::max(tolerance.atol, allowed[i] - relative * std::fabs(values[i]));
    }
  }
  return tolerance;
}

Golden compute_golden(const Subject& subject, const GoldenSettings& settings) {
  const Model model = subject.load(settings.load);
  return at_place(subject.model_path.native(), [&] {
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
