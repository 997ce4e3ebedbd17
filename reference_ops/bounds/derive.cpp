#include "reference_ops/bounds/derive.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

std::optional<Array<double>> uncertainty_of(const BoundedInput& input) {
  if (input.value.kind() != ValueKind::kTensor || !is_floating(input.value.tensor().type())) return std::nullopt;
  const ElementType type = input.value.tensor().type();
  const bool hides_precision = input.computed && info(type).bits == 16;
  // Processors flush only the formats that they compute in.
  const double flushed_below = info(type).min_exponent <= -126 && info(type).bits > 8 ? smallest_normal(type) : 0;
  const Array<const double> x = widen<double>(input.value.tensor());
  const auto is_flushed = [=](double value) { return value != 0 && std::fabs(value) < flushed_below; };
  if (!hides_precision && std::ranges::none_of(x, is_flushed)) return std::nullopt;
  Array<double> delta(x.shape());
  for (int64_t i = 0; i < x.size(); ++i) {
    delta[i] = is_flushed(x[i]) ? std::fabs(x[i]) : hides_precision && std::isfinite(x[i]) ? ulp(type, x[i]) / 2 : 0;
  }
  return delta;
}

}  // namespace

class BoundDerivation {
 public:
  static std::vector<BoundedOutput> derive(const LoneNode& run, const Kernel& kernel, const BoundRule& rule,
                                           const std::vector<BoundedInput>& inputs, const BoundSettings& settings) {
    const Node& node = run.node();
    // The working type follows the first floating output, or failing that the first floating input.
    ElementType operands = ElementType::kUndefined;
    for (int i = 0; i < node.output_count() + node.input_count() && !is_floating(operands); ++i) {
      operands = (i < node.output_count() ? run.output(i) : inputs[i - node.output_count()].value).element_type();
    }
    if (!is_floating(operands)) operands = ElementType::kFloat32;
    const ElementType working = operands == ElementType::kFloat64 ? operands : ElementType::kFloat32;

    ErrorBudget budget(node, kernel);
    budget.unit_ = rounding_unit(working);
    budget.sum_unit_ = std::min(rounding_unit(operands), rounding_unit(settings.accumulator));
    // However wide the accumulator, each product may have been rounded.
    budget.sum_unit_ = std::max(budget.sum_unit_, budget.unit_ / 2);
    for (const BoundedInput& input : inputs) budget.uncertainties_.push_back(uncertainty_of(input));
    budget.uncertainty_is_covered_.resize(inputs.size());
    budget.allowances_.resize(node.output_count());
    budget.met_unspecified_ = run.met_unspecified();
    rule(budget);
    budget.measure_uncertain_inputs(false);

    std::vector<BoundedOutput> outputs;
    for (int i = 0; i < node.output_count(); ++i) {
      if (run.met_unspecified() && !budget.covers_unspecified_) budget.allow_anything(i);
      Allowance& allowance = budget.allowances_[i];
      // In float64 our own result errs as much as the backend's.
      if (working == ElementType::kFloat64 && allowance.kind == Allowance::Kind::kBounded &&
          is_floating(run.output(i).element_type())) {
        const Allowance once = allowance;
        once.typical ? budget.allow(i, once.worst, *once.typical) : budget.allow(i, once.worst);
      }
      outputs.push_back({run.output(i), allowance, smallest_normal(working)});
    }
    return outputs;
  }
};

std::optional<std::vector<BoundedOutput>> derive_bounds(const NodeSpec& spec, const std::vector<BoundedInput>& inputs,
                                                        const std::vector<bool>& wanted,
                                                        const BoundSettings& settings) {
  std::string op = spec.domain.empty() ? spec.op : text(spec.domain, ".", spec.op);
  if (spec.domain.empty() && BoundRules::find(op) == nullptr) op = text("com.microsoft.", op);
  const BoundRule* rule = BoundRules::find(op);
  const Registry::Entry* entry = Registry::built_in().find(op, spec.version);
  const bool has_subgraph = std::ranges::any_of(spec.attributes, [](const auto& attribute) {
    return std::holds_alternative<std::shared_ptr<const Subgraph>>(attribute.second);
  });
  if (rule == nullptr || entry == nullptr || has_subgraph) return std::nullopt;

  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const BoundedInput& input : inputs) values.push_back(input.value);
  // Rules take the first output for granted.
  std::vector<bool> computed = wanted;
  computed.resize(std::max<size_t>(computed.size(), 1));
  computed[0] = true;
  const LoneNode run(spec, entry->kernel, std::move(values), computed);
  std::vector<BoundedOutput> outputs = BoundDerivation::derive(run, entry->kernel, *rule, inputs, settings);
  if (wanted.empty() || !wanted[0]) outputs[0] = {};
  outputs.resize(wanted.size());
  return outputs;
}

}  // namespace assay
