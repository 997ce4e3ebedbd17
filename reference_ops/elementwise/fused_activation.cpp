#include "reference_ops/elementwise/fused_activation.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

struct Parameter {
  std::string_view name;
  double fallback;
};

struct Activation {
  std::string_view name;
  std::string_view op;  // the standard operator that computes it
  int version;
  std::vector<Parameter> parameters;
  bool is_scaled = false;  // alpha * op(beta * x)
};

const std::vector<Activation> kFusable = {
    {"Relu", "Relu", 14},
    {"Tanh", "Tanh", 13},
    {"Sigmoid", "Sigmoid", 13},
    {"Softplus", "Softplus", 22},
    {"Softsign", "Softsign", 22},
    {"HardSwish", "HardSwish", 22},
    {"Erf", "Erf", 13},
    {"LeakyRelu", "LeakyRelu", 16, {{"alpha", 0.01F}}},
    {"Elu", "Elu", 22, {{"alpha", 1}}},
    {"Selu", "Selu", 22, {{"alpha", 1.67326319217681884765625}, {"gamma", 1.05070102214813232421875}}},
    {"ThresholdedRelu", "ThresholdedRelu", 22, {{"alpha", 1}}},
    {"HardSigmoid", "HardSigmoid", 22, {{"alpha", 0.2F}, {"beta", 0.5}}},
    {"Clip", "Clip", 6, {{"min", -INFINITY}, {"max", INFINITY}}},
    {"Silu", "Swish", 24, {{"alpha", 1}}},
    {"QuickGelu", "Swish", 24, {{"alpha", 1.702F}}},
    {"Gelu", "Gelu", 20, {{"approximate", 0}}},
    {"FastGelu", "Gelu", 20, {{"approximate", 1}}},
    {"ScaledTanh", "Tanh", 13, {{"alpha", 1}, {"beta", 1}}, true},
    {"ParametricSoftplus", "Softplus", 22, {{"alpha", 1}, {"beta", 1}}, true},
};

Stage gelu(bool approximate) { return {"Gelu", 20, {{"approximate", std::string(approximate ? "tanh" : "none")}}}; }

void fused_gelu(Node& node) { node.output(run_stages(node, gelu_stages(node))); }

const Family kFusedGelu("activations", [](Registry& registry) {
  const std::initializer_list<std::string_view> ops = {"com.microsoft.Gelu", "com.microsoft.FastGelu",
                                                       "com.microsoft.BiasGelu", "com.microsoft.QuickGelu"};
  for (const std::string_view op : ops) registry.add(std::string(op), 1, fused_gelu);
  registry.declare({"com.microsoft.Gelu", "com.microsoft.QuickGelu"}, {.elementwise = true});
  registry.declare({"com.microsoft.FastGelu", "com.microsoft.BiasGelu"}, {.elementwise = true, .weights = {1}});
});

}  // namespace

Stage scaling(ElementType type, double factor) {
  if (!is_floating(type)) unsupported("scaling by 'alpha' is not defined for ", type);
  return {"Mul", 14, {}, {{make_scalar(ElementType::kFloat64, factor).declared_as(type)}}};
}

void add_activation(const Node& node, Stages& stages) {
  const std::string name = node.string_or("activation", "");
  if (name.empty()) return;
  const auto known = std::ranges::find(kFusable, name, &Activation::name);
  if (known == kFusable.end()) unsupported("'", name, "' is not an activation that onnxruntime fuses");
  const ElementType type = node.input(0).type();
  if (!is_floating(type) && name != "Relu") unsupported("the activation ", name, " is not defined for ", type);

  const std::vector<double> listed =
      node.has("activation_params") ? node.reals("activation_params") : std::vector<double>();
  require(listed.empty() || known->parameters.empty() || listed.size() == known->parameters.size(),
          "attribute 'activation_params' has ", listed.size(), " values, but ", name, " takes ",
          known->parameters.size());
  const auto parameter = [&](size_t i) {
    const auto& [key, fallback] = known->parameters[i];
    return listed.empty() ? node.real_or(text("activation_", key), fallback) : listed[i];
  };
  Stage stage = {std::string(known->op), known->version};
  if (known->is_scaled) {
    stages.insert(stages.end(), {scaling(type, parameter(1)), stage, scaling(type, parameter(0))});
    return;
  }
  for (size_t i = 0; i < known->parameters.size(); ++i) stage.set(known->parameters[i].name, parameter(i));
  stages.push_back(stage.op == "Gelu" ? gelu(parameter(0) != 0) : stage);
}

Stages gelu_stages(const Node& node) {
  const std::string& op = node.spec().op;
  Stage activation = op == "QuickGelu" ? Stage{"Swish", 24, {{"alpha", node.real("alpha")}}} : gelu(op == "FastGelu");
  if (op != "BiasGelu" && !node.has_input(1)) return {activation.with_inputs(node, {0})};
  const Tensor &x = node.input(0), &bias = node.input(1);
  require(x.rank() > 0 && bias.shape() == Shape{x.dim(-1)}, "a bias of shape ", bias.shape(),
          " does not fit the last axis of ", x.shape());
  return {Stage{"Add", 14}.with_inputs(node, {0, 1}), activation};
}

}  // namespace assay
