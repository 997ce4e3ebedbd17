#include "reference_ops/bounds/derive.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/base/ulp.h"
#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/any_element.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

std::optional<Array<double>> uncertainty_of(const BoundedInput& input) {
  if (input.error) return input.error;
  if (input.value.kind() != ValueKind::kTensor || !is_floating(input.value.tensor().type())) return std::nullopt;
  const ElementType type = input.value.tensor().type();
  const bool hides_precision = input.computed && info(type).bits == 16;
  // Processors flush only the formats that they compute in.
  const double flushed_below = info(type).min_exponent <= -126 && info(type).bits > 8 ? smallest_normal(type) : 0;
  const Tensor& x = input.value.tensor();
  const auto is_flushed = [=](double value) { return (value != 0) & (std::fabs(value) < flushed_below); };
  if (!hides_precision && !any_element(x, is_flushed)) return std::nullopt;
  const auto delta = [=, ulp = UlpOf(type)](double value) {
    return is_flushed(value) ? std::fabs(value) : hides_precision && std::isfinite(value) ? ulp(value) / 2 : 0;
  };
  return Array<double>(map<double, double>(Tensor(ElementType::kFloat64, x.shape()), delta, x));
}

bool is_inexact(ElementType type) { return is_floating(type) || info(type).kind == TypeKind::kComplex; }

// The type of the first floating output, or failing that of the first floating input.
ElementType operand_type(const Node& node) {
  for (int i = 0; i < node.output_count() + node.input_count(); ++i) {
    const int input = i - node.output_count();
    if (input < 0 ? !node.wants_output(i) : !node.has_input(input)) continue;
    const ElementType type = (input < 0 ? node.result(i) : node.value(input)).element_type();
    if (is_floating(type)) return type;
    if (is_inexact(type)) return type == ElementType::kComplex64 ? ElementType::kFloat32 : ElementType::kFloat64;
  }
  return ElementType::kFloat32;
}

}  // namespace

class BoundDerivation {
 public:
  static NodeBounds derive(const NodeSpec& spec, const std::vector<BoundedInput>& inputs,
                           const std::vector<bool>& wanted, const BoundSettings& settings,
                           std::optional<double> worst_order) {
    const std::string op = qualified_op(spec);
    const Kernel& kernel = kernel_of(spec);
    std::vector<Value> values;
    values.reserve(inputs.size());
    for (const BoundedInput& input : inputs) values.push_back(input.value);
    // Rules take the first output for granted.
    std::vector<bool> computed = wanted;
    computed.resize(std::max<size_t>(computed.size(), 1));
    computed[0] = true;
    const LoneNode run(spec, kernel, std::move(values), computed, settings.readings);
    const Node& node = run.node();
    const ElementType operands = operand_type(node);
    const ElementType working = operands == ElementType::kFloat64 ? operands : ElementType::kFloat32;

    ErrorBudget budget(node, kernel, settings.readings);
    budget.worst_order_ = worst_order;
    budget.unit_ = rounding_unit(working);
    budget.sum_unit_ = std::min(rounding_unit(operands), rounding_unit(settings.accumulator));
    // However wide the accumulator, each product may have been rounded.
    budget.sum_unit_ = std::max(budget.sum_unit_, budget.unit_ / 2);
    // Perturbed runs carry the inputs' errors by themselves, and try other orders.
    for (const BoundedInput& input : inputs)
      budget.uncertainties_.push_back(worst_order ? std::nullopt : uncertainty_of(input));
    const bool has_open_order = std::ranges::count(run.points(), kAnyOrder, &Readings::value_type::second) > 0;
    budget.met_unspecified_ = run.met_unspecified() || (has_open_order && !worst_order);
    budget.uncertainty_is_covered_.resize(inputs.size());
    budget.allowances_.resize(node.output_count());
    (*BoundRules::find(op))(budget);
    budget.measure_uncertain_inputs(false);

    const bool only_copies = traits_of(spec).only_copies(node);
    NodeBounds bounds{.check = budget.check_, .points = run.points()};
    for (int i = 0; i < std::ssize(wanted); ++i) {
      if (budget.met_unspecified_ && !budget.covers_unspecified_) budget.allow_anything(i);
      Allowance& allowance = budget.allowances_[i];
      // In float64 our own result errs as much as the backend's.
      if (working == ElementType::kFloat64 && allowance.kind == Allowance::Kind::kBounded &&
          is_inexact(run.output(i).element_type())) {
        const Allowance once = allowance;
        once.typical ? budget.allow(i, once.worst, *once.typical) : budget.add_to_worst(i, once.worst, 1);
      }
      bounds.outputs.push_back(
          wanted[i] ? BoundedOutput{run.output(i), allowance, smallest_normal(working), only_copies} : BoundedOutput());
    }
    return bounds;
  }
};

bool has_bound_rule(const NodeSpec& spec) {
  const std::string op = qualified_op(spec);
  const bool has_subgraph = std::ranges::any_of(spec.attributes, [](const auto& attribute) {
    return std::holds_alternative<std::shared_ptr<const Subgraph>>(attribute.second);
  });
  return !has_subgraph && BoundRules::find(op) != nullptr && Registry::built_in().find(op, spec.version) != nullptr;
}

NodeBounds derive_bounds(const NodeSpec& spec, const std::vector<BoundedInput>& inputs, const std::vector<bool>& wanted,
                         const BoundSettings& settings) {
  return BoundDerivation::derive(spec, inputs, wanted, settings, std::nullopt);
}

NodeBounds estimate_noise(const NodeSpec& spec, const std::vector<BoundedInput>& inputs,
                          const std::vector<bool>& wanted, const BoundSettings& settings, double worst_order) {
  return BoundDerivation::derive(spec, inputs, wanted, settings, worst_order);
}

std::vector<BoundedInput> inputs_of(const Node& node) {
  std::vector<BoundedInput> inputs(node.input_count());
  for (int i = 0; i < node.input_count(); ++i) inputs[i].value = node.has_input(i) ? node.value(i) : Value();
  return inputs;
}

std::vector<bool> wanted_outputs(const Node& node) {
  std::vector<bool> wanted(node.output_count());
  for (int i = 0; i < node.output_count(); ++i) wanted[i] = node.wants_output(i);
  return wanted;
}

}  // namespace assay
