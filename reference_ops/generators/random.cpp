#include <cmath>
#include <numeric>

#include "reference_ops/core/traits.h"
#include "reference_ops/generators/generate.h"
#include "reference_ops/generators/random_stream.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

ElementType type_of_draws(const Node& node, ElementType fallback) {
  const ElementType type = dtype_or(node, fallback);
  require(type != ElementType::kFloat8E8M0, "the result cannot be of type ", type, ", which has no zero and no sign");
  return type;
}

// The uninitialised result of an operator that takes its shape from an attribute or, if its name ends in Like, an
// input.
Tensor real_result(const Node& node) {
  const bool like = node.has_input(0);
  const ElementType type = type_of_draws(node, like ? node.input(0).type() : ElementType::kFloat32);
  require(is_floating(type), "the result must be of a floating-point type, not ", type, "; attribute 'dtype' sets it");
  return node.allocate(type, like ? node.input(0).shape() : node.integers("shape"));
}

void random_normal(Node& node) {
  const double mean = node.real("mean");
  const double scale = node.real("scale");
  require(scale >= 0, "attribute 'scale' is ", scale, ", but a standard deviation cannot be negative");
  RandomStream stream(node);
  node.output(generate(real_result(node), [&](int64_t) { return mean + scale * stream.normal(); }));
}

void random_uniform(Node& node) {
  const double low = node.real("low");
  const double high = node.real("high");
  require(std::isfinite(high - low) && low <= high, "there is no uniform distribution from ", low, " to ", high);
  const Tensor result = real_result(node);
  // Rounding must not carry a draw out of [low, high), if the type has any value there.
  const ElementType type = result.type();
  const auto rounded_to = [type](double x, double (*whole)(double)) { return whole(x / ulp(type, x)) * ulp(type, x); };
  const double least = std::max(rounded_to(low, std::ceil), -info(type).largest);
  const double greatest = std::min(rounded_to(std::nextafter(high, -INFINITY), std::floor), info(type).largest);
  RandomStream stream(node);
  node.output(generate(result, [&](int64_t) {
    const double draw = low + (high - low) * stream.uniform();
    return least <= greatest ? std::clamp(draw, least, greatest) : draw;
  }));
}

void bernoulli(Node& node) {
  const Array<const double> chances = widen<double>(rounded(node.input(0)));
  require(std::ranges::none_of(chances, [](double p) { return std::isnan(p); }), "a probability is NaN");
  if (std::ranges::any_of(chances, [](double p) { return p < 0 || p > 1; })) {
    node.deviation("a probability lies outside [0, 1], and is clamped to that range");
  }
  RandomStream stream(node);
  node.output(generate(Tensor(type_of_draws(node, chances.type()), chances.shape()),
                       [&](int64_t i) { return stream.uniform() < chances[i] ? 1.0 : 0.0; }));
}

// Running sums of the probabilities, of which the last is 1.
void cumulate(std::span<const double> logits, std::span<double> sums) {
  const double top = maximum(logits);
  require(top > -INFINITY, "a row of log-probabilities holds NaN, or is minus infinity for every class");
  std::ranges::transform(logits, sums.begin(), [top](double logit) { return logit == top ? 0 : logit - top; });
  math::exp(sums.data(), sums.data(), std::ssize(sums));
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  const double total = sums.back();
  for (double& sum : sums) sum /= total;
}

void multinomial(Node& node) {
  const Array<const double> logits = widen<double>(rounded(node.input(0)));
  require(logits.rank() == 2, "the input must be a matrix, not of shape ", logits.shape());
  const int64_t classes = logits.dim(1);
  const int64_t samples = node.integer("sample_size");
  require(samples >= 0, "attribute 'sample_size' is negative");
  const ElementType type = dtype_or(node, ElementType::kInt32);
  require(type == ElementType::kInt32 || type == ElementType::kInt64, "attribute 'dtype' is ", type,
          ", not int32 or int64");
  const Array<double> sums(Shape{classes});
  RandomStream stream(node);
  node.output(generate(Tensor(type, {logits.dim(0), samples}), [&](int64_t i) -> int64_t {
    if (i % samples == 0) cumulate(logits.span(i / samples * classes, classes), sums.span());
    return std::ranges::upper_bound(sums, stream.uniform()) - sums.begin();
  }));
}

const Family kRandom("random", [](Registry& registry) {
  registry.add("RandomNormal", 1, random_normal);
  registry.add("RandomNormalLike", 1, random_normal);
  registry.add("RandomUniform", 1, random_uniform);
  registry.add("RandomUniformLike", 1, random_uniform);
  registry.add("Bernoulli", 15, bernoulli);
  registry.add("Multinomial", 7, multinomial);
  registry.declare({"RandomNormal", "RandomUniform", "Bernoulli", "Multinomial"}, {.random = true});
  registry.declare({"RandomNormalLike", "RandomUniformLike"}, {.random = true, .shape_only = {0}});
});

}  // namespace
}  // namespace assay
