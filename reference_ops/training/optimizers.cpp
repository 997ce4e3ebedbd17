#include <cmath>

#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/functions/wide_real.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// Applies a formula to the broadcast operands, and leaves the result unrounded.
template <class F, class... Rest>
Tensor evaluate(const F& formula, const Tensor& first, const Rest&... rest) {
  Shape shape = first.shape();
  ((shape = broadcast_shapes(shape, rest.shape())), ...);
  return map<double, double, std::conditional_t<true, double, Rest>...>(
      Tensor(first.type(), ElementType::kFloat64, shape), formula, first, rest...);
}

// After the rate and the count, the inputs are all the variables, all their gradients, and then each of `states` kinds
// of state. `update(x, regularized gradient, states)` gives the new variable and states, which go out in that layout.
void optimize(Node& node, int states,
              FunctionRef<std::vector<Tensor>(const Tensor&, const Tensor&, const std::vector<Tensor>&)> update) {
  const std::vector<Tensor> inputs = node.inputs(2);
  const int count = static_cast<int>(inputs.size()) / (2 + states);
  require(count * (2 + states) == std::ssize(inputs), "it needs ", 2 + states, " inputs for each variable, but has ",
          inputs.size(), " after R and T");
  require(node.output_count() == count * (1 + states), "it has ", node.output_count(), " outputs, but its inputs give ",
          count * (1 + states));
  const auto regularize = [norm = node.real("norm_coefficient")](double x, double g) { return norm * x + g; };
  for (int i = 0; i < count; ++i) {
    const Tensor& x = inputs[i];
    require(is_floating(x.type()), "variable ", i, " is ", x.type(), ", not of a floating-point type");
    std::vector<Tensor> old_states;
    for (int kind = 1; kind < 2 + states; ++kind) {
      const Tensor& other = inputs[kind * count + i];
      require(other.type() == x.type(), "variable ", i, " is ", x.type(), ", but its gradient or state is ",
              other.type());
      if (kind > 1) old_states.push_back(other);
    }
    const std::vector<Tensor> results = update(x, evaluate(regularize, x, inputs[count + i]), old_states);
    for (int kind = 0; kind <= states; ++kind) node.output(kind * count + i, results[kind]);
  }
}

double learning_rate(const Node& node) { return element<double>(node.input_scalar(0)); }

// x - rate * direction / (sqrt(h) + epsilon). `wide_h()` gives h again, for squares that leave double's range.
template <class F>
double descended(double x, double rate, double direction, double h, double epsilon, const F& wide_h) {
  const double plain = x - rate * direction / (std::sqrt(h) + epsilon);
  if (std::isfinite(plain) && (std::isnormal(h) || direction == 0)) return plain;
  return static_cast<double>(x - WideReal(rate) * direction / (wide_h().sqrt() + epsilon));
}

void adagrad(Node& node) {
  const double rate =
      learning_rate(node) / (1 + static_cast<double>(node.input_integer(1)) * node.real("decay_factor"));
  const double epsilon = node.real("epsilon");
  const auto accumulate = [](double h, double g) { return h + g * g; };
  const auto descend = [=](double x, double g, double h) {
    return descended(x, rate, g, accumulate(h, g), epsilon, [=] { return h + WideReal(g) * g; });
  };
  optimize(node, 1, [&](const Tensor& x, const Tensor& g, const std::vector<Tensor>& states) {
    const Tensor h = evaluate(accumulate, states[0], g);
    return std::vector{evaluate(descend, x, g, states[0]), h};
  });
}

// 1 - decay^count, without the cancellation.
double bias_correction(double decay, double count) {
  return decay > 0 ? 0 - math::expm1(count * math::log(decay)) : 1 - math::pow(decay, count);
}

void adam(Node& node) {
  const auto count = static_cast<double>(node.input_integer(1));
  const double alpha = node.real("alpha");
  const double beta = node.real("beta");
  const double epsilon = node.real("epsilon");
  const double kept = 1 - node.real("norm_coefficient_post");
  const double rate =
      learning_rate(node) * (count > 0 ? std::sqrt(bias_correction(beta, count)) / bias_correction(alpha, count) : 1);
  const auto average = [=](double v, double g) { return alpha * v + (1 - alpha) * g; };
  const auto average_square = [=](double h, double g) { return beta * h + (1 - beta) * g * g; };
  const auto descend = [=](double x, double v, double h, double g) {
    const auto wide_h = [=] { return WideReal(beta) * h + WideReal(1 - beta) * g * g; };
    return kept * descended(x, rate, v, average_square(h, g), epsilon, wide_h);
  };
  optimize(node, 2, [&](const Tensor& x, const Tensor& g, const std::vector<Tensor>& states) {
    const Tensor v = evaluate(average, states[0], g);
    const Tensor h = evaluate(average_square, states[1], g);
    return std::vector{evaluate(descend, x, v, states[1], g), v, h};
  });
}

void momentum(Node& node) {
  const bool nesterov = node.choice<bool>("mode", {"standard", "nesterov"});
  const double rate = learning_rate(node);
  const double alpha = node.real("alpha");
  const double beta = node.input_integer(1) > 0 ? node.real("beta") : 1;
  const auto accumulate = [=](double v, double g) { return alpha * v + beta * g; };
  const auto descend = [=](double x, double g, double v) { return x - rate * (nesterov ? g + alpha * v : v); };
  optimize(node, 1, [&](const Tensor& x, const Tensor& g, const std::vector<Tensor>& states) {
    const Tensor v = evaluate(accumulate, states[0], g);
    return std::vector{evaluate(descend, x, g, v), v};
  });
}

const Family kOptimizers("training", [](Registry& registry) {
  registry.add("ai.onnx.preview.training.Adagrad", 1, adagrad);
  registry.add("ai.onnx.preview.training.Adam", 1, adam);
  registry.add("ai.onnx.preview.training.Momentum", 1, momentum);
});

}  // namespace
}  // namespace assay
