#include <array>
#include <cmath>
#include <utility>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/generators/generate.h"

namespace assay {
namespace {

template <class T>
Tensor integer_range(const Node& node) {
  const T start = element<T>(node.input_scalar(0));
  const T limit = element<T>(node.input_scalar(1));
  const T delta = element<T>(node.input_scalar(2));
  require(delta != 0, "'delta' is 0");
  // The distance between two int64 values needs all 64 bits.
  const auto first = static_cast<uint64_t>(start);
  const auto step = static_cast<uint64_t>(delta);
  uint64_t count = 0;
  if (delta > 0 && limit > start) count = (static_cast<uint64_t>(limit) - first - 1) / step + 1;
  if (std::cmp_less(delta, 0) && limit < start) count = (first - static_cast<uint64_t>(limit) - 1) / -step + 1;
  if (count > INT64_MAX) over_limit("a range of ", count, " elements is too long");
  return generate(Tensor(node.input(0).type(), {static_cast<int64_t>(count)}),
                  [=](uint64_t i) { return first + i * step; });
}

// The type in which the model works out the length.
ElementType length_type(const Node& node) {
  const ElementType type = node.input(0).type();
  return info(type).bits >= 32 ? type : floating_type_attribute(node, "stash_type");
}

int64_t real_length(const Node& node) {
  const double start = node.input_real(0);
  const double limit = node.input_real(1);
  const double delta = node.input_real(2);
  require(delta != 0, "'delta' is 0");
  require(std::isfinite(start) && std::isfinite(delta) && !std::isnan(limit), "a range from ", start, " to ", limit,
          " by ", delta, " has an undefined length");
  if (delta > 0 ? limit <= start : limit >= start) return 0;

  const double distance = limit - start;
  const double unrounded = std::isfinite(distance) ? distance / delta : limit / delta - start / delta;
  const ElementType type = length_type(node);
  const double declared = round_to(type, round_to(type, distance) / delta);
  // A distance that overflows, or a quotient that underflows, says nothing of the length.
  const auto length_of = [](double quotient) { return std::max(std::ceil(quotient), 1.0); };
  const double of_rounded_distance = round_to(type, distance) / delta;
  const std::array lengths = {length_of(std::isfinite(declared) ? declared : unrounded), length_of(unrounded),
                              length_of(std::isfinite(of_rounded_distance) ? of_rounded_distance : unrounded)};
  const bool is_open = lengths[0] != lengths[1] || lengths[0] != lengths[2];
  const double length =
      lengths[is_open ? node.reading(
                            3, "the length depends on rounding, and is computed in the precision of the model's type")
                      : 0];
  if (length >= 0x1p63) over_limit("a range from ", start, " to ", limit, " by ", delta, " is too long");
  return static_cast<int64_t>(length);
}

Tensor real_range(const Node& node) {
  const int64_t length = real_length(node);
  const double start = element<double>(node.input(0));
  const double delta = element<double>(node.input(2));
  return generate(node.allocate(node.input(0).type(), {length}),
                  [=](int64_t i) { return std::fma(static_cast<double>(i), delta, start); });
}

void range(Node& node) {
  const ElementType type = node.input(0).type();
  require(is_floating(type) || is_integer(type), "the inputs are ", type,
          ", but must be integers or floating-point numbers");
  node.output(is_floating(type) ? real_range(node)
              : is_signed(type) ? integer_range<int64_t>(node)
                                : integer_range<uint64_t>(node));
}

const Family kRange("constants", [](Registry& registry) {
  registry.add("Range", 11, range);
  registry.declare({"Range"}, {.step = true, .shapes = {0, 1, 2}});
});

}  // namespace
}  // namespace assay
