#include "reference_ops/recurrent/activation.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "reference_ops/primitives/elementary.h"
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

void sigmoid(std::span<double> values) {
  constexpr size_t kBlock = 256;
  std::array<double, kBlock> small;
  for (size_t start = 0; start < values.size(); start += kBlock) {
    vectorized([&, x = &values[start], count = std::min(kBlock, values.size() - start)] {
      for (size_t i = 0; i < count; ++i) small[i] = -std::fabs(x[i]);
      math::exp(small.data(), small.data(), count);
      for (size_t i = 0; i < count; ++i) x[i] = (x[i] < 0 ? small[i] : 1) / (1 + small[i]);
    });
  }
}

double apply(const Activation& f, double x) {
  switch (f.kind) {
    case Kind::kRelu:
      return x < 0 ? 0 : x;
    case Kind::kAffine:
      return std::fma(f.alpha, x, f.beta);
    case Kind::kLeakyRelu:
      return x < 0 ? f.alpha * x : x;
    case Kind::kThresholdedRelu:
      return x < f.alpha ? 0 : x;
    case Kind::kScaledTanh:
      return f.alpha * math::tanh(f.beta * x);
    case Kind::kHardSigmoid:
      return std::clamp(std::fma(f.alpha, x, f.beta), 0.0, 1.0);
    case Kind::kElu:
      return x < 0 ? f.alpha * math::expm1(x) : x;
    case Kind::kSoftsign:
      return std::isinf(x) ? std::copysign(1.0, x) : x / (1 + std::fabs(x));
    default:
      return std::max(x, 0.0) + math::log1p(math::exp(-std::fabs(x)));
  }
}

}  // namespace

void Activation::operator()(std::span<double> values) const {
  if (clip) {
    for (double& x : values) x = std::clamp(x, -*clip, *clip);
  }
  if (kind == Kind::kSigmoid) return sigmoid(values);
  if (kind == Kind::kTanh) return math::tanh(values.data(), values.data(), std::ssize(values));
  for (double& x : values) x = apply(*this, x);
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
