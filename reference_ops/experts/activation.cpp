#include "reference_ops/experts/activation.h"

#include "reference_ops/bounds/terms.h"
#include "reference_ops/elementwise/activation_formulas.h"

namespace assay {
namespace {

using namespace bound_terms;

// A value that lies beyond a limit by more than its error gives exactly that limit.
Tracked clamped(const Tracked& x, double low, double high) {
  const auto clamp = [=](double value) { return value < low ? low : value > high ? high : value; };
  Tracked y{each(clamp, x.value).declared_as(x.value.type()), std::nullopt, true};
  if (!x.errors) return y;
  const auto remaining = [=](double value, double worst, double error) {
    return std::isnan(value) ? kNoDemand : value + worst < low || value - worst > high ? 0 : error;
  };
  y.errors = {each(remaining, x.value, x.worst(), x.worst()), each(remaining, x.value, x.worst(), x.typical())};
  return y;
}

// For x times a function that rises from 0 to 1, whose usual formulas err by some units of 1.
template <class F>
Tracked self_gated(const Steps& steps, const Tracked& x, const F& formula) {
  constexpr double kSteepest = 1.13;
  const auto block = [&](size_t count, double* out, const double* in) { formula({in, count}, {out, count}); };
  Tracked y{map_blocks<double, double>(Tensor(x.value.type(), ElementType::kFloat64, x.value.shape()), block, x.value),
            std::nullopt, true};
  if (steps.budget() == nullptr) return y;
  const auto error = [stored = StorageError(x.value.type()), unit = steps.budget()->unit()](
                         double in, double out, double moved, double share) {
    return kSteepest * moved + share * (4 * stored(out) + stored(in) + 4 * unit * std::fabs(in));
  };
  y.errors = {each(error, x.value, y.value, x.worst(), real(1)), each(error, x.value, y.value, x.typical(), real(0.5))};
  return y;
}

Tracked swished(const Steps& steps, const Tracked& x, double alpha) {
  return self_gated(steps, x,
                    [alpha](std::span<const double> in, std::span<double> out) { formulas::swish(in, out, alpha); });
}

}  // namespace

ExpertActivation::ExpertActivation(const Node& node)
    : kind_(node.choice<Kind>("activation_type", {"relu", "gelu", "silu", "swiglu", "identity", "relu2", "geglu"})),
      exact_gelu_(kind_ == Kind::kGelu && node.reading(2, "'gelu' is computed with the tanh approximation") == 1) {}

Tracked ExpertActivation::operator()(const Steps& steps, const Tracked& x, const std::optional<Tracked>& linear) const {
  if (kind_ == Kind::kSwiGlu) return swiglu(steps, x, linear.value());
  Tracked y = x;
  if (kind_ == Kind::kRelu || kind_ == Kind::kSquaredRelu) y = clamped(x, 0, kNoDemand);
  if (kind_ == Kind::kSquaredRelu) y = steps.product(y, y);
  if (kind_ == Kind::kSilu) y = swished(steps, x, 1);
  if (kind_ == Kind::kGelu || kind_ == Kind::kGeGlu) {
    y = self_gated(steps, x, [exact = exact_gelu_](std::span<const double> in, std::span<double> out) {
      (exact ? formulas::gelu : formulas::gelu_tanh)(in, out);
    });
  }
  return linear ? steps.product(y, *linear) : y;
}

Tracked ExpertActivation::swiglu(const Steps& steps, const Tracked& gate, const Tracked& linear) const {
  const Node& node = steps.node();
  const double alpha = node.real("activation_alpha"), limit = node.real_or("swiglu_limit", kNoDemand);
  const Tracked opened = node.flag("swiglu_limit_after_activation")
                             ? clamped(swished(steps, gate, alpha), -kNoDemand, limit)
                             : swished(steps, clamped(gate, -kNoDemand, limit), alpha);
  return steps.product(opened, steps.sum({{real(node.real("activation_beta"))}, clamped(linear, -limit, limit)}));
}

}  // namespace assay
