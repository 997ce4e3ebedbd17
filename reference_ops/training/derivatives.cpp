#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/linear_algebra/matmul_operands.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/training/tape.h"

namespace assay {
namespace {

using Attributes = decltype(NodeSpec::attributes);

Tensor run_kernel(std::string_view op, std::vector<Value> operands, const Attributes& attributes) {
  constexpr int kOpset = 21;
  const NodeSpec spec{.op = std::string(op), .version = kOpset, .attributes = attributes};
  return LoneNode(spec, std::move(operands), {true}).output(0).tensor();
}

// Records a linear function of `x`, whose pullback is its adjoint.
Variable linear(Variable x, Tensor value, std::function<Variable(Variable)> adjoint) {
  return x.tape->record(std::move(value), {x},
                        [adjoint = std::move(adjoint)](Variable, Variable g, size_t) { return adjoint(g); });
}

Variable reshape(Variable x, const Shape& shape) {
  return linear(x, x.value().reshaped(shape), [x](Variable g) { return reshape(g, x.shape()); });
}

Variable transpose_matrices(Variable x) {
  Ints order = count_up(x.value().rank());
  std::swap(order.end()[-1], order.end()[-2]);
  return linear(x, transpose(x.value(), order), transpose_matrices);
}

// Undoes broadcasting.
Variable sum_to(Variable x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const Shape aligned = joined(Shape(x.shape().size() - shape.size(), 1), shape);
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(aligned); ++axis) {
    if (aligned[axis] == 1) axes.push_back(axis);
  }
  const Tensor sums = run_kernel("ReduceSum", {x.value(), make_vector(axes)}, {{"keepdims", int64_t{1}}});
  return linear(x, sums.reshaped(shape), [x](Variable g) {
    return linear(g, broadcast_to(g.value(), x.shape()), [g](Variable h) { return sum_to(h, g.shape()); });
  });
}

// x times a factor that is a step function of `of`. Where the factor is 0 so is the result, even for an infinite x.
Variable scale_by_step(Variable x, Variable of, const std::function<double(double)>& factor) {
  const auto scale = [&factor](double value, double argument) {
    const double by = factor(argument);
    return by == 0 ? 0 : by * value;
  };
  return linear(x, map<double, double, double>(Tensor::like(x.value(), x.shape()), scale, x.value(), of.value()),
                [of, factor](Variable g) { return scale_by_step(g, of, factor); });
}

Variable zero_where_zero(Variable x, Variable of) {
  return scale_by_step(x, of, [](double value) { return value == 0 ? 0.0 : 1.0; });
}

Variable number(Variable beside, double value) {
  return beside.tape->constant(make_scalar(ElementType::kFloat64, value));
}
Variable f(std::string_view op, Variable x) { return apply_operator(op, {x}); }
Variable operator-(Variable x) { return f("Neg", x); }
Variable operator+(Variable a, Variable b) { return apply_operator("Add", {a, b}); }
Variable operator*(Variable a, Variable b) { return apply_operator("Mul", {a, b}); }
Variable operator/(Variable a, Variable b) { return apply_operator("Div", {a, b}); }
Variable operator+(Variable x, double c) { return x + number(x, c); }
Variable operator*(Variable x, double c) { return x * number(x, c); }
Variable over_square(Variable a, Variable b) { return a / b / b; }
Variable one_minus_square(Variable x) { return (-x + 1) * (x + 1); }

// One operand of one application of an operator.
struct Use {
  const std::vector<Variable>& operands;
  size_t position;
  const Attributes& attributes;
  Variable x;  // that operand
  Variable y;  // the result
  Variable g;  // its gradient
};

// For a function of slope 1 above zero and `below` under it.
Variable kinked(const Use& u, double below, double at_zero) {
  const Array<const double> values(u.x.value());
  if (std::ranges::find(values, 0.0) != values.end()) u.x.tape->met_kink = true;
  return scale_by_step(u.g, u.x, [=](double x) { return x > 0 ? 1 : x < 0 ? below : x == 0 ? at_zero : x; });
}

Variable leaky_relu(const Use& u) {
  const double alpha =
      std::get<double>(std::ranges::find(u.attributes, "alpha", &Attributes::value_type::first)->second);
  return kinked(u, alpha, alpha);
}

// x^0 is constant in x, and 0^p in p, though the formulas give 0 * infinity there.
Variable power(const Use& u) {
  const Variable base = u.operands[0];
  const Variable exponent = u.operands[1];
  if (u.position == 1) return zero_where_zero(u.g * u.y * f("Log", base), u.y);
  // Only at 0^0: for any other base this derivative still varies with the exponent.
  return zero_where_zero(u.g * exponent * apply_operator("Pow", {base, exponent + -1.0}),
                         f("Abs", base) + f("Abs", exponent));
}

Variable mat_mul(const Use& u) {
  const MatmulOperands in(u.operands[0].value(), u.operands[1].value());
  const Variable a = reshape(u.operands[0], in.left.shape());
  const Variable b = reshape(u.operands[1], in.right.shape());
  const Variable g = reshape(u.g, in.product_shape);
  const Variable product = u.position == 0 ? apply_operator("MatMul", {g, transpose_matrices(b)})
                                           : apply_operator("MatMul", {transpose_matrices(a), g});
  return reshape(sum_to(product, (u.position == 0 ? a : b).shape()), u.x.shape());
}

struct Rule {
  std::string_view op;
  Variable (*pullback)(const Use&);  // before broadcasting is undone
};

constexpr Rule kRules[] = {
    {"Abs", [](const Use& u) { return kinked(u, -1, 0); }},
    {"Acos", [](const Use& u) { return -u.g / f("Sqrt", one_minus_square(u.x)); }},
    {"Acosh", [](const Use& u) { return u.g / f("Sqrt", u.x + -1.0) / f("Sqrt", u.x + 1); }},
    {"Add", [](const Use& u) { return u.g; }},
    {"Asin", [](const Use& u) { return u.g / f("Sqrt", one_minus_square(u.x)); }},
    {"Asinh", [](const Use& u) { return u.g / f("Cosh", u.y); }},
    {"Atan", [](const Use& u) { return u.g / (u.x * u.x + 1); }},
    {"Atanh", [](const Use& u) { return u.g / one_minus_square(u.x); }},
    {"Cos", [](const Use& u) { return -u.g * f("Sin", u.x); }},
    {"Cosh", [](const Use& u) { return u.g * f("Sinh", u.x); }},
    {"Div", [](const Use& u) { return u.position == 0 ? u.g / u.operands[1] : -u.g * (u.y / u.x); }},
    {"Erf", [](const Use& u) { return u.g * f("Exp", -u.x * u.x) * (2 * std::numbers::inv_sqrtpi); }},
    {"Exp", [](const Use& u) { return u.g * u.y; }},
    {"Identity", [](const Use& u) { return u.g; }},
    {"LeakyRelu", leaky_relu},
    {"Log", [](const Use& u) { return u.g / u.x; }},
    {"MatMul", mat_mul},
    {"Mean", [](const Use& u) { return u.g / number(u.g, static_cast<double>(u.operands.size())); }},
    {"Mul", [](const Use& u) { return u.g * u.operands[1 - u.position]; }},
    {"Neg", [](const Use& u) { return -u.g; }},
    {"Pow", power},
    {"Reciprocal", [](const Use& u) { return over_square(-u.g, u.x); }},
    {"Relu", [](const Use& u) { return kinked(u, 0, 0); }},
    {"Sigmoid", [](const Use& u) { return u.g * u.y * f("Sigmoid", -u.x); }},
    {"Sin", [](const Use& u) { return u.g * f("Cos", u.x); }},
    {"Sinh", [](const Use& u) { return u.g * f("Cosh", u.x); }},
    {"Softplus", [](const Use& u) { return u.g * f("Sigmoid", u.x); }},
    {"Softsign", [](const Use& u) { return over_square(u.g, f("Abs", u.x) + 1); }},
    {"Sqrt", [](const Use& u) { return u.g / (u.y * 2); }},
    {"Sub", [](const Use& u) { return u.position == 0 ? u.g : -u.g; }},
    {"Sum", [](const Use& u) { return u.g; }},
    {"Tan", [](const Use& u) { return u.g * (u.y * u.y + 1); }},
    {"Tanh", [](const Use& u) { return over_square(u.g, f("Cosh", u.x)); }},
};

const Rule* find_rule(std::string_view op) { return std::ranges::find(kRules, op, &Rule::op); }

}  // namespace

bool is_differentiable(std::string_view op) { return find_rule(op) != std::end(kRules); }

Variable apply_operator(std::string_view op, const std::vector<Variable>& operands, const Attributes& attributes) {
  require(is_differentiable(op) && !operands.empty(), "internal fault: ", op, " cannot go on a tape");
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const Variable operand : operands) values.emplace_back(operand.value());
  const auto pullback = [rule = find_rule(op), operands, attributes](Variable y, Variable g, size_t position) {
    const Variable x = operands[position];
    return sum_to(rule->pullback({operands, position, attributes, x, y, g}), x.shape());
  };
  return operands[0].tape->record(run_kernel(op, std::move(values), attributes), operands, pullback);
}

}  // namespace assay
