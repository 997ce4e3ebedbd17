#include "reference_ops/bounds/staged.h"

#include "reference_ops/bounds/derive.h"
#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/bounds/noise.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

using namespace bound_terms;
using enum ElementType;

BoundSettings settings_of(const ErrorBudget& budget) {
  for (const ElementType type : {kFloat32, kFloat16, kBfloat16}) {
    if (rounding_unit(type) == budget.sum_unit()) return {type, budget.readings()};
  }
  return {kFloat64, budget.readings()};
}

BoundedOutput bound_of(const ErrorBudget& budget, const NodeSpec& spec, const std::vector<BoundedInput>& inputs) {
  const BoundSettings settings = settings_of(budget);
  const NodeBounds bounds = budget.estimates_noise()
                                ? estimate_noise(spec, inputs, {true}, settings, budget.worst_order())
                                : derive_bounds(spec, inputs, {true}, settings);
  return bounds.outputs[0];
}

// How far a stage's result moves when its first operand moves by `error` either way.
Tensor carried_through(const NodeSpec& spec, const std::vector<BoundedInput>& inputs, const Tensor& exact,
                       const Tensor& error) {
  const Tensor& x = inputs[0].value.tensor();
  const auto result_at = [&](double sign) {
    std::vector<Value> moved = {
        each([sign](double v, double e) { return v + sign * e; }, x, error).declared_as(x.type())};
    for (size_t i = 1; i < inputs.size(); ++i) moved.push_back(inputs[i].value);
    return LoneNode(spec, std::move(moved), {true}).output(0).tensor();
  };
  const auto gap = [](double e, double r, double below, double above) {
    if (!(e < kNoDemand)) return kNoDemand;
    return std::isfinite(r) ? std::max(std::fabs(below - r), std::fabs(above - r)) : 0;
  };
  return each(gap, error, exact, result_at(-1), result_at(1));
}

}  // namespace

void allow_stages(ErrorBudget& budget, const Stages& stages) {
  budget.covers_unspecified();
  const ElementType type = budget.node().result(0).tensor().type();
  // The bound of a float64 node is doubled, which each stage's has been already.
  const double share = type == kFloat64 ? 0.5 : 1;
  Value result;
  Tensor worst = real(0), typical = real(0);
  bool is_exact = true;
  for (const Stage& stage : stages) {
    std::vector<BoundedInput> inputs;
    if (result.present()) inputs.push_back({result});
    for (const Stage::Operand& operand : stage.operands) {
      inputs.push_back({operand.value, operand.input >= 0 && budget.uncertainty(operand.input)});
    }
    const NodeSpec spec{.op = stage.op, .version = stage.version, .attributes = stage.attributes};
    const BoundedOutput own = bound_of(budget, spec, inputs);
    if (own.allowance.kind == Allowance::Kind::kAnything) return budget.allow_anything(0);

    if (result.present() && is_floating(type)) {
      const auto stored = [unit = rounding_unit(type) * (budget.estimates_noise() ? 0.4 : 1), least = ulp(type, 0),
                           limit = info(type).largest](double e, double v) {
        return !std::isfinite(v) ? e : std::fabs(v) > limit ? kNoDemand : e + unit * std::fabs(v) + least;
      };
      const Tensor before = each(stored, worst, result.tensor());
      worst = carried_through(spec, inputs, own.exact.tensor(), before);
      const auto in_proportion = [](double after, double e, double usual) {
        return after < kNoDemand && e > 0 ? after * (usual / e) : after;
      };
      const bool jumps = traits_of(spec).step.possible();
      typical = jumps ? worst : each(in_proportion, worst, before, each(stored, typical, result.tensor()));
      is_exact = false;
    }
    if (own.allowance.kind == Allowance::Kind::kBounded) {
      const auto add = [share](double so_far, double more) { return so_far + share * more; };
      worst = each(add, worst, own.allowance.worst);
      typical = each(add, typical, own.allowance.typical.value_or(own.allowance.worst));
      is_exact = false;
    }
    result = own.exact;
  }
  if (is_exact) return;
  budget.allow(0, worst, budget.estimates_noise() ? each(std::divides(), worst, real(kNoiseShare)) : typical);
}

}  // namespace assay
