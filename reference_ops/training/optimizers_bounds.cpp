#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/map.h"

// Follows each optimizer's pseudo code, and carries an error beside every value.
namespace assay {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Inexact {
  double value;
  double error = 0;
  // Attributes are float32, and so may be whatever is computed from them and the rate alone.
  ElementType type = ElementType::kFloat32;
};

// Two roundings' worth, so that a backend may order the operations otherwise.
Inexact rounded_result(double value, double error, const Inexact& a, const Inexact& b) {
  const ElementType type = a.type == ElementType::kFloat64 ? a.type : b.type;
  const double size = std::fabs(value) + error;
  if (!(size <= info(type).largest)) return {value, kInfinity, type};
  return {value, error + ulp(type, size) + smallest_normal(type), type};
}

Inexact operator+(Inexact a, Inexact b) { return rounded_result(a.value + b.value, a.error + b.error, a, b); }
Inexact operator-(Inexact a, Inexact b) { return rounded_result(a.value - b.value, a.error + b.error, a, b); }

Inexact operator*(Inexact a, Inexact b) {
  return rounded_result(a.value * b.value, (std::fabs(a.value) + a.error) * b.error + std::fabs(b.value) * a.error, a,
                        b);
}

Inexact operator/(Inexact a, Inexact b) {
  const double quotient = a.value / b.value;
  const double least = std::max(0.0, std::fabs(b.value) - b.error);
  return rounded_result(quotient, (a.error + std::fabs(quotient) * b.error) / least, a, b);
}

Inexact root(Inexact a) {
  const double value = std::sqrt(a.value);
  return rounded_result(value, std::min(std::sqrt(a.error), a.error / value), a, a);
}

// rate * a / b, in whichever order errs more: either may overflow where the other does not.
Inexact step(Inexact rate, Inexact a, Inexact b) {
  const Inexact product_first = rate * a / b;
  const Inexact quotient_first = rate * (a / b);
  return product_first.error <= quotient_first.error ? quotient_first : product_first;
}

Inexact one_minus_power(Inexact base, double count) {
  return Inexact{1} - rounded_result(math::pow(base.value, count), 0, base, base);
}

// The new variable and its new states.
using Results = std::array<Inexact, 3>;
using Update = FunctionRef<Results(Inexact x, Inexact g, Inexact first_state, Inexact second_state)>;

void allow_updates(ErrorBudget& budget, int states, Update update) {
  const Node& node = budget.node();
  const Inexact norm{node.real("norm_coefficient")};
  const int count = (node.input_count() - 2) / (2 + states);
  const Tensor zero = make_scalar(ElementType::kFloat64, 0.0);
  for (int output = 0; output < node.output_count(); ++output) {
    if (!node.wants_output(output)) continue;
    const int result = output / count;
    const auto input = [&](int kind) -> const Tensor& { return node.input(2 + kind * count + output % count); };
    // One state does not depend on the other, whose shape may be larger.
    const auto state = [&](int k) -> const Tensor& {
      return k <= states && (result == 0 || result == k) ? input(1 + k) : zero;
    };
    const ElementType type = input(0).type() == ElementType::kFloat64 ? ElementType::kFloat64 : ElementType::kFloat32;
    const auto error = [&](double x, double g, double v, double h) {
      const Inexact variable{x, 0, type};
      return update(variable, norm * variable + Inexact{g, 0, type}, {v, 0, type}, {h, 0, type})[result].error;
    };
    budget.allow(output, map<double, double, double, double, double>(
                             Tensor(ElementType::kFloat64, node.result(output).tensor().shape()), error, input(0),
                             input(1), state(1), state(2)));
  }
}

Inexact rate_of(const Node& node) { return {element<double>(node.input(0))}; }
double count_of(const Node& node) { return element<double>(node.input(1)); }

void adagrad(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Inexact rate = rate_of(node) / (Inexact{1} + Inexact{count_of(node)} * Inexact{node.real("decay_factor")});
  const Inexact epsilon{node.real("epsilon")};
  allow_updates(budget, 1, [&](Inexact x, Inexact g, Inexact h, Inexact) {
    h = h + g * g;
    return Results{x - step(rate, g, root(h) + epsilon), h};
  });
}

void adam(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Inexact one{1};
  const Inexact alpha{node.real("alpha")};
  const Inexact beta{node.real("beta")};
  const Inexact epsilon{node.real("epsilon")};
  const double post = node.real("norm_coefficient_post");
  const Inexact kept = post == 0 ? one : one - Inexact{post};
  const double count = count_of(node);
  const Inexact rate =
      count > 0 ? rate_of(node) * root(one_minus_power(beta, count)) / one_minus_power(alpha, count) : rate_of(node);
  allow_updates(budget, 2, [&](Inexact x, Inexact g, Inexact v, Inexact h) {
    v = alpha * v + (one - alpha) * g;
    h = beta * h + (one - beta) * (g * g);
    return Results{kept * (x - step(rate, v, root(h) + epsilon)), v, h};
  });
}

void momentum(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Inexact rate = rate_of(node);
  const Inexact alpha{node.real("alpha")};
  const Inexact beta{count_of(node) > 0 ? node.real("beta") : 1};
  const bool nesterov = node.string("mode") == "nesterov";
  allow_updates(budget, 1, [&](Inexact x, Inexact g, Inexact v, Inexact) {
    v = alpha * v + beta * g;
    return Results{x - rate * (nesterov ? g + alpha * v : v), v};
  });
}

const BoundRules kOptimizers([](BoundRules& rules) {
  rules.add({"ai.onnx.preview.training.Adagrad"}, adagrad);
  rules.add({"ai.onnx.preview.training.Adam"}, adam);
  rules.add({"ai.onnx.preview.training.Momentum"}, momentum);
});

}  // namespace
}  // namespace assay
