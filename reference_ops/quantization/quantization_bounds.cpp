#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/conversion/cast_bounds.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/quantization/qlinear_operators.h"

namespace assay {
namespace {

using bound_terms::each;

using enum ElementType;

bool is_power_of_two(double x) { return std::fabs(x) == std::ldexp(1.0, std::ilogb(x)); }

// A quotient within `relative` of a step may fall on either side, as it does when the scale moves by as much.
void allow_near_steps(ErrorBudget& budget, int scale_input, double relative, bool powers_of_two_are_exact = false) {
  const Tensor& scale = budget.node().input(scale_input);
  std::vector<Tensor> moved;
  for (const double factor : {1 - relative, 1 + relative}) {
    const auto move = [=](double s) { return powers_of_two_are_exact && is_power_of_two(s) ? s : s * factor; };
    moved.push_back(each(move, scale));
  }
  allow_result_with(budget, scale_input, moved);
}

// A backend may multiply by the reciprocal, keep the quotient wider, or round the dividend first.
void quantize_linear(ErrorBudget& budget) {
  const Node& node = budget.node();
  const ElementType x = node.input(0).type(), scale = node.input(1).type();
  const ElementType precision = type_attribute(node, "precision", scale);
  allow_uncertain_first_input(budget);
  if (is_floating(scale) && scale != kFloat8E8M0) {
    const bool holds_dividend = is_floating(x) && rounding_unit(precision) <= rounding_unit(x);
    allow_near_steps(budget, 1, 4 * std::max(rounding_unit(scale), rounding_unit(precision)),
                     holds_dividend && !budget.uncertainty(1));
  }
  const bool is_regular = std::ranges::all_of(budget.input(1), [](double s) { return s != 0 && std::isfinite(s); });
  if (is_regular) leave_open(budget, [](double value) { return std::isnan(value); });
}

// "The output type also determines the precision of the multiplication", so each factor may be rounded to it first.
void dequantize_linear(ErrorBudget& budget) {
  const TypeInfo& codes = info(budget.node().input(0).type());
  const ElementType to = budget.node().result(0).tensor().type();
  const bool inexact_codes =
      codes.kind == TypeKind::kFloating ? budget.node().has_input(2) : codes.bits > info(to).fraction_bits + 1;
  const bool inexact_scale = info(budget.node().input(1).type()).fraction_bits > info(to).fraction_bits;
  const double roundings = (inexact_codes ? 1.01 : 0) + (inexact_scale ? 1.01 : 0);
  budget.elementwise((roundings * rounding_unit(to) / budget.unit() + (to == kFloat32 ? 0 : 1)) / 2);
}

void dynamic_quantize_linear(ErrorBudget& budget) {
  if (budget.met_unspecified()) return;
  const Array<const double> x = budget.input(0);
  const double low = std::min(minimum(x.span()), 0.0), range = std::max(maximum(x.span()), 0.0) - low;
  const double scale = range == 0 ? 1 : range / 255, u = budget.unit();
  if (range > budget.overflow() || scale < 0x1p-100) {
    for (int i = 0; i < 3; ++i) budget.allow_anything(i);
  }
  budget.uncertainty(0);  // beside any other scale a subnormal is nothing
  const auto near_step = [=](double value) {
    const double steps = std::fabs(value / scale);
    return std::fabs(steps - std::floor(steps) - 0.5) <= 8 * u * steps ? 1.0 : 0.0;
  };
  const Tensor origin = make_scalar(kFloat64, near_step(low));
  budget.allow(0, each(near_step, x));
  budget.allow(0, origin);
  budget.allow(1, make_scalar(kFloat64, 4 * u * scale));
  budget.allow(2, origin);
}

void qlinear_product(ErrorBudget& budget) {
  constexpr int kOutputScale = 6;
  allow_near_steps(budget, kOutputScale, 8 * rounding_unit(budget.node().input(kOutputScale).type()));
}

// The exact sum is converted, and multiplied by the product of alpha and the scales.
void q_gemm(ErrorBudget& budget) {
  constexpr int kLeftScale = 1;
  if (is_integer(budget.node().result(0).tensor().type()))
    return allow_near_steps(budget, kLeftScale, 10 * budget.unit());
  const auto share = [&](double units) {
    const auto error = [relative = units * budget.unit()](double r) { return relative * r; };
    return each(error, budget.exact());
  };
  budget.allow(0, share(5), share(2));
}

// Backends fold scales and zero points into terms of some hundred steps, whose roundings stay when the terms cancel.
void qlinear_operator(ErrorBudget& budget) {
  const RealResult result = real_result(budget.node());
  const ElementType type = result.to.zero_point.type();
  const auto doubt = [u = budget.unit(), scale = element<double>(result.to.scale),
                      zero = element<double>(result.to.zero_point), cancelling = result.cancelling,
                      roundings = result.roundings, low = static_cast<double>(lowest_integer(type)),
                      high = static_cast<double>(largest_integer(type))](double value) {
    const double steps = value / scale;
    if (std::isinf(steps)) return 0.0;
    const double margin = u * (16 * (high - low + cancelling / std::fabs(scale)) + (8 + roundings) * std::fabs(steps));
    const auto code = [=](double x) { return std::clamp(std::nearbyint(x) + zero, low, high); };
    return code(steps + margin) - code(steps - margin);
  };
  budget.allow(0, each(doubt, result.values));
}

const BoundRules kQuantization([](BoundRules& rules) {
  rules.add({"QuantizeLinear", "com.microsoft.QuantizeLinear"}, quantize_linear);
  rules.add({"DequantizeLinear", "com.microsoft.DequantizeLinear"}, dequantize_linear);
  rules.add({"DynamicQuantizeLinear"}, dynamic_quantize_linear);
  rules.exact({"MatMulInteger", "ConvInteger"});
  rules.add({"QLinearMatMul", "QLinearConv", "com.microsoft.QLinearConv"}, qlinear_product);
  rules.add({"com.microsoft.QGemm"}, q_gemm);
  rules.add({"com.microsoft.QLinearAdd", "com.microsoft.QLinearMul", "com.microsoft.QLinearLeakyRelu",
             "com.microsoft.QLinearSigmoid", "com.microsoft.QLinearSoftmax", "com.microsoft.QLinearAveragePool",
             "com.microsoft.QLinearGlobalAveragePool", "com.microsoft.QLinearConcat", "com.microsoft.QLinearWhere"},
            qlinear_operator);
});

}  // namespace
}  // namespace assay
