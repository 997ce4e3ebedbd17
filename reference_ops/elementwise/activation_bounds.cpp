#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/staged.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/elementwise/fused_activation.h"
#include "reference_ops/elementwise/shared_bounds.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/map.h"

// Each rule covers ONNX's own formula evaluated step by step, with the cancellation that it has in the tails.
namespace assay {
namespace {

// A backend that sums in a 16-bit type is taken to keep a formula's intermediates in it too.
double step_unit(const ErrorBudget& budget) { return std::max(budget.unit(), budget.sum_unit()); }

double step_overflow(const ErrorBudget& budget) {
  return budget.sum_unit() > budget.unit() ? info(budget.node().input(0).type()).largest : budget.overflow();
}

// The function bodies cast an attribute to the input's type.
double as_cast(const ErrorBudget& budget, double attribute) {
  const ElementType type = budget.node().input(0).type();
  return is_floating(type) ? round_to(type, attribute) : attribute;
}

double cast_error(const ErrorBudget& budget, double attribute) {
  return std::fabs(as_cast(budget, attribute) - attribute);
}

void smooth(ErrorBudget& budget, FunctionRef<double(double x, double r)> error) {
  budget.elementwise(0);
  if (!is_floating(budget.node().input(0).type())) return;
  allow_each(budget, [=](double x, double r) { return error(x, std::fabs(r)); });
  lift_unspecified(budget, [](double x, double) { return !std::isfinite(x); });
}

void sigmoid(ErrorBudget& budget) {
  smooth(budget, [u = step_unit(budget)](double, double r) { return u * (8 * r + 4); });
}

void softplus(ErrorBudget& budget) {
  smooth(budget, [u = step_unit(budget), limit = math::log(step_overflow(budget))](double x, double r) {
    return x >= limit ? INFINITY : u * (8 * r + 4);
  });
}

void softsign(ErrorBudget& budget) {
  smooth(budget, [u = step_unit(budget)](double, double r) { return 7 * u * r; });
}

void mish(ErrorBudget& budget) {
  smooth(budget, [u = step_unit(budget)](double x, double r) { return u * 16 * r + u * 8 * std::fabs(x); });
}

auto gelu_error(const ErrorBudget& budget) {
  // The body of the tanh form has float32 constants, whatever the type.
  const double constants = budget.node().string("approximate") == "tanh" ? 0x1p-25 : 0;
  return [=, u = step_unit(budget), limit = step_overflow(budget) / 2](double x, double r) -> double {
    return x > limit ? INFINITY : u * 4 * r + (u * 8 + (std::fabs(x) < 8 ? constants : 0)) * std::fabs(x);
  };
}

void gelu(ErrorBudget& budget) { smooth(budget, gelu_error(budget)); }

// onnxruntime's own definitions have constants in the input's type, and FastGelu's are given to six places.
void vendor_gelu(ErrorBudget& budget) {
  const Node& node = budget.node();
  allow_stages(budget, gelu_stages(node));
  constexpr double kLinear = 0.7978845608028654, kCubic = 0.044715 * kLinear, kRootOfHalf = 0.7071067811865476;
  const bool is_fast = node.spec().op == "FastGelu";
  if (!is_fast && info(node.input(0).type()).bits >= 32) return;
  // Gelu's gate is close to FastGelu's, sigmoid(2 t), whose slope follows from its value.
  const double stretch = as_cast(budget, kRootOfHalf) / kRootOfHalf - 1;
  const double linear = is_fast ? as_cast(budget, 0.797885) - kLinear : stretch * kLinear;
  const double cubic = is_fast ? as_cast(budget, 0.035677) - kCubic : 3 * stretch * kCubic;
  const auto error = [=](double value, double bias, double r) {
    const double x = value + bias;
    return x != 0 && std::fabs(x) < 16 ? 2.2 * r * (1 - r / x) * x * (std::fabs(linear) + std::fabs(cubic) * x * x) : 0;
  };
  const Tensor bias = node.has_input(1) ? node.input(1) : make_scalar(ElementType::kFloat64, 0.0);
  budget.allow(0, map<double, double, double, double>(Array<double>(budget.exact().shape()), error, node.input(0), bias,
                                                      budget.exact()));
}

auto swish_error(const ErrorBudget& budget) {
  const double alpha = budget.node().real("alpha");
  // t times the slope of sigmoid(t) stays under 1/4.
  const double from_alpha = alpha == 0 ? 0 : cast_error(budget, alpha) / std::fabs(alpha) / 4;
  return [=, u = step_unit(budget)](double x, double r) { return u * 9 * r + (u * 5 + from_alpha) * std::fabs(x); };
}

void swish(ErrorBudget& budget) { smooth(budget, swish_error(budget)); }

// The gate may be rounded to the node's type, or flushed to zero, before the product is taken.
void gated(ErrorBudget& budget, FunctionRef<double(double x, double r)> of_gate) {
  budget.elementwise(0);
  const ElementType type = budget.node().input(0).type();
  if (!is_floating(type)) return;
  const double flushed = type == ElementType::kFloat16 ? 0 : smallest_normal(type);
  const auto error = [=](double a, double b, double r) -> double {
    if (!std::isfinite(a) || std::isinf(b)) return INFINITY;
    if (b == 0 || std::isnan(b)) return 0;
    const double gate = std::fabs(r / b);
    return (of_gate(a, gate) + ulp(type, gate) / 2 + flushed) * std::fabs(b);
  };
  budget.allow(0, map<double, double, double, double>(Array<double>(budget.exact().shape()), error, budget.input(0),
                                                      budget.input(1), budget.exact()));
  budget.covers_unspecified();
}

void hard_sigmoid(ErrorBudget& budget) {
  const double alpha = budget.node().real("alpha");
  const double beta = budget.node().real("beta");
  const double u = step_unit(budget);
  const double per_x = 2 * u * std::fabs(alpha) + cast_error(budget, alpha);
  const double constant = u * std::fabs(beta) + cast_error(budget, beta);
  smooth(budget, [=](double x, double) {
    const double error = per_x * std::fabs(x) + constant;
    return std::fabs(alpha * x + beta - 0.5) > 0.5 + error ? 0 : error;
  });
}

void hard_swish(ErrorBudget& budget) {
  // The body's 1/6 is a float32, whatever the type.
  const double slope_error = std::fabs(as_cast(budget, 1.0F / 6) - 1.0 / 6);
  smooth(budget, [=, u = step_unit(budget), limit = step_overflow(budget) / 6](double x, double r) {
    return x > limit ? INFINITY
                     : 5 * u * r + (std::fabs(x) < 4 ? std::fabs(x) * (2 * u + slope_error * std::fabs(x)) : 0);
  });
}

// Elu, Selu and Celu: gamma * alpha * (e^t - 1) below zero.
void exponential_unit(ErrorBudget& budget) {
  const double alpha = budget.node().real("alpha");
  const double gamma = budget.node().real_or("gamma", 1);
  const double u = step_unit(budget);
  const auto relative = [&](double attribute) {
    return attribute == 0 ? 0 : cast_error(budget, attribute) / std::fabs(attribute);
  };
  const double of_gamma = gamma == 1 ? 0 : u + relative(gamma);
  const double of_alpha = u + relative(alpha);
  const bool grows = budget.node().spec().op == "Celu" && alpha < 0;
  smooth(budget, [=](double x, double r) {
    if (x > 0) return of_gamma * r;
    const double of_exponent = grows ? 8 * u + (4 * u + of_alpha) * std::fabs(x / alpha) : 0;
    return 10 * u * std::fabs(alpha * gamma) + (u + of_alpha + of_gamma + of_exponent) * r;
  });
}

void leaky_relu(ErrorBudget& budget) {
  smooth(budget, [u = budget.unit(), per_x = cast_error(budget, budget.node().real("alpha"))](double x, double r) {
    return x < 0 ? u * r - per_x * x : 0;
  });
}

void thresholded_relu(ErrorBudget& budget) {
  const double alpha = budget.node().real("alpha");
  allow_either_side(budget);
  allow_each(budget,
             [=, cast = as_cast(budget, alpha)](double x, double) { return (x > alpha) != (x > cast) ? x : 0; });
}

void shrink(ErrorBudget& budget) {
  if (!is_floating(budget.node().input(0).type())) return;
  const double lambda = budget.node().real("lambd");
  const double bias = budget.node().real("bias");
  const auto side = [](double x, double threshold) { return x < -threshold ? -1 : x > threshold ? 1 : 0; };
  allow_either_side(budget);
  allow_each(budget, [=, u = budget.unit(), cast = as_cast(budget, lambda), of_bias = cast_error(budget, bias)](
                         double x, double r) {
    if (side(x, lambda) != side(x, cast)) return std::fabs(x) + 2 * std::fabs(bias);
    return side(x, lambda) == 0 || bias == 0 ? 0 : u * std::fabs(r) + of_bias;
  });
}

void clip(ErrorBudget& budget) {
  ignore_uncertainty(budget);
  lift_unspecified(budget, [](double x, double r) { return std::isinf(x) || std::isnan(r); });
}

const BoundRules kActivations([](BoundRules& rules) {
  rules.add({"Sigmoid"}, sigmoid);
  rules.add({"Softplus"}, softplus);
  rules.add({"Softsign"}, softsign);
  rules.add({"Mish"}, mish);
  rules.add({"Gelu"}, gelu);
  rules.add({"com.microsoft.Gelu", "com.microsoft.FastGelu", "com.microsoft.BiasGelu"}, vendor_gelu);
  rules.add({"com.microsoft.QuickGelu"}, staged_rule<gelu_stages>);
  rules.add({"Swish"}, swish);
  rules.add({"SwiGLU"}, [](ErrorBudget& budget) { gated(budget, swish_error(budget)); });
  rules.add({"GeGLU"}, [](ErrorBudget& budget) { gated(budget, gelu_error(budget)); });
  rules.add({"HardSigmoid"}, hard_sigmoid);
  rules.add({"HardSwish"}, hard_swish);
  rules.add({"Elu", "Selu", "Celu"}, exponential_unit);
  rules.add({"LeakyRelu"}, leaky_relu);
  rules.add({"PRelu"}, [](ErrorBudget& budget) { budget.elementwise(0); });
  rules.add({"ThresholdedRelu"}, thresholded_relu);
  rules.add({"Shrink"}, shrink);
  rules.add({"Clip"}, clip);
});

}  // namespace
}  // namespace assay
