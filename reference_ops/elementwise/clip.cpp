#include <algorithm>
#include <cmath>
#include <optional>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/watch.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// An attribute before opset 11, then an input.
template <Arithmetic T>
std::optional<T> given_bound(const Node& node, std::string_view attribute, int input) {
  if (node.has_input(input)) return element<T>(node.input_scalar(input));
  if (!node.has(attribute)) return std::nullopt;
  const double bound = node.real(attribute);
  if constexpr (std::is_integral_v<T>) {
    const ElementType type = node.input(0).type();
    require(!std::isnan(bound), "attribute '", attribute, "' is NaN");
    if (bound <= static_cast<double>(lowest_integer(type))) return static_cast<T>(lowest_integer(type));
    if (bound >= static_cast<double>(largest_integer(type))) return static_cast<T>(largest_integer(type));
  }
  return static_cast<T>(bound);
}

template <Arithmetic T>
void clip_as(Node& node) {
  const Tensor& x = node.input(0);
  const std::optional<T> min = given_bound<T>(node, "min", 1);
  const std::optional<T> max = given_bound<T>(node, "max", 2);
  constexpr bool kReal = std::is_same_v<T, double>;
  const T low =
      min.value_or(kReal ? static_cast<T>(-info(x.type()).largest) : static_cast<T>(lowest_integer(x.type())));
  const T high =
      max.value_or(kReal ? static_cast<T>(info(x.type()).largest) : static_cast<T>(largest_integer(x.type())));
  if (is_nan(low) || is_nan(high)) {
    node.unspecified("a bound of NaN makes every element NaN");
    const T nan = low + high;
    return node.output(map<T, T>(allocate_like_input(node), [=](T) { return nan; }, x));
  }
  const auto formula = [=](T value) { return std::min(std::max(value, low), high); };
  if (!kReal || (min && max)) return output_keeping_nan<T>(node, allocate_like_input(node), formula, x);
  // The text clips an infinity to the default bound, and the function body does not.
  const double lowest = min ? -INFINITY : low;
  const double highest = max ? INFINITY : high;
  Watch open([=](double value) { return !(value >= lowest && value <= highest); });
  node.output(open.template map<T, T>(allocate_like_input(node), formula, x));
  if (open.met()) node.unspecified("NaN stays NaN, and an omitted bound clips infinity to the largest finite value");
}

void clip(Node& node) {
  with_arithmetic(node.input(0).type(), [&]<class T>() { clip_as<T>(node); });
}

const Family kClip("activations", [](Registry& registry) {
  registry.add("Clip", 1, clip);
  registry.declare({"Clip"}, {.selects = {0, 1, 2}, .elementwise = true, .weights = {1, 2}});
});

}  // namespace
}  // namespace assay
