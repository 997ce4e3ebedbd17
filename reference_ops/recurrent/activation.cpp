#include "reference_ops/recurrent/activation.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "reference_ops/elementwise/activation_formulas.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay {
namespace {

using Kind = Activation::Kind;

// In the order of Kind. A function takes an alpha or beta from the node's lists only if it has one.
struct Known {
  const char* name;
  std::optional<double> alpha;
  std::optional<double> beta;
};
const std::array<Known, 11> kKnown = {{{"Relu"},
                                       {"Tanh"},
                                       {"Sigmoid"},
                                       {"Affine", 1, 0},
                                       {"LeakyRelu", 0.01F},
                                       {"ThresholdedRelu", 1},
                                       {"ScaledTanh", 1, 1},
                                       {"HardSigmoid", 0.2F, 0.5},
                                       {"Elu", 1},
                                       {"Softsign"},
                                       {"Softplus"}}};

template <class F>
void replace_each(std::span<double> values, const F& formula) {
  vectorized([&] {
    for (double& x : values) x = formula(x);
  });
}

}  // namespace

void Activation::operator()(std::span<double> values) const {
  if (clip) replace_each(values, [limit = *clip](double x) { return std::clamp(x, -limit, limit); });
  switch (kind) {
    case Kind::kRelu:
      return replace_each(values, [](double x) { return formulas::relu(x); });
    case Kind::kTanh:
      return math::tanh(values.data(), values.data(), std::ssize(values));
    case Kind::kSigmoid:
      return formulas::sigmoid(values, values);
    case Kind::kAffine:
      return replace_each(values, [*this](double x) { return std::fma(alpha, x, beta); });
    case Kind::kLeakyRelu:
      return replace_each(values, [*this](double x) { return formulas::leaky_relu(x, alpha); });
    case Kind::kThresholdedRelu:
      // Unlike the operator of that name, it lets alpha itself pass.
      return replace_each(values, [*this](double x) { return x < alpha ? 0 : x; });
    case Kind::kScaledTanh:
      replace_each(values, [*this](double x) { return beta * x; });
      math::tanh(values.data(), values.data(), std::ssize(values));
      return replace_each(values, [*this](double x) { return alpha * x; });
    case Kind::kHardSigmoid:
      return replace_each(values, [*this](double x) { return formulas::hard_sigmoid(x, alpha, beta); });
    case Kind::kElu:
      return formulas::elu(values, values, alpha);
    case Kind::kSoftsign:
      return replace_each(values, [](double x) { return formulas::softsign(x); });
    case Kind::kSoftplus:
      return formulas::softplus(values, values);
  }
}

std::vector<Activation> read_activations(const Node& node, const std::vector<std::string>& defaults,
                                         int64_t directions) {
  std::vector<std::string> names = node.has("activations") ? node.strings("activations") : defaults;
  const size_t count = defaults.size() * directions;
  for (size_t i = 0; !node.has("activations") && names.size() < count; ++i) names.push_back(defaults[i]);
  // RNN's schema has a default that names a function for each of two directions.
  require(names.size() == count || (defaults.size() == 1 && names.size() == 2), "attribute 'activations' has ",
          names.size(), " entries, but needs ", count);
  const std::optional<double> clip = node.has("clip") ? std::optional(node.real("clip")) : std::nullopt;
  require(clip.value_or(0) >= 0, "attribute 'clip' is negative");

  size_t alphas_used = 0;
  size_t betas_used = 0;
  const auto next = [&](std::string_view list, size_t& used, std::optional<double> fallback) {
    if (!fallback) return 0.0;
    return node.has(list) && used < node.reals(list).size() ? node.reals(list)[used++] : *fallback;
  };
  std::vector<Activation> activations;
  for (size_t i = 0; i < count; ++i) {
    const auto known =
        std::ranges::find_if(kKnown, [&](const Known& k) { return strcasecmp(k.name, names[i].c_str()) == 0; });
    require(known != kKnown.end(), "'", names[i], "' is not an activation function");
    activations.push_back({static_cast<Kind>(known - kKnown.begin()),
                           next("activation_alpha", alphas_used, known->alpha),
                           next("activation_beta", betas_used, known->beta), clip});
  }
  return activations;
}

}  // namespace assay
