#include "reference_ops/conversion/cast.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "reference_ops/conversion/number_text.h"
#include "reference_ops/core/stated_case.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {

Saturation::Saturation(const Node& node, ElementType type, bool keeps_infinity)
    : largest_(info(type).bits == 8 && node.integer_or("saturate", 1) != 0 ? info(type).largest
                                                                           : std::numeric_limits<double>::infinity()),
      keeps_infinity_(keeps_infinity) {}

void note_lost_nan(const Node& node, ElementType type) {
  if (info(type).specials == Specials::kNone) node.unspecified(text("NaN becomes minus zero in ", type));
}

namespace {

// A magnitude as `power * (1 + fraction)`. Only the fraction's place beside 0 and 1/2 is exact.
struct Binade {
  double power;
  double fraction;
};

Binade binade_of(double x) {
  constexpr uint64_t kExponentBits = uint64_t{0x7FF} << 52;
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(x) & kExponentBits);
  return {std::isnan(x) ? x : power, std::fabs(x) / power - 1};
}

// Not by way of double, which could move a large integer onto a power of two or a midpoint.
template <std::integral T>
Binade binade_of(T x) {
  const uint64_t magnitude = std::cmp_less(x, 0) ? 0 - static_cast<uint64_t>(x) : x;
  const uint64_t power = std::bit_floor(magnitude);
  return {static_cast<double>(power), magnitude == power ? 0 : magnitude - power < power / 2 ? 0.25 : 0.5};
}

Tensor cast_to_e8m0(const Node& node, const Tensor& x) {
  enum class Rounding { kUp, kDown, kNearest };
  constexpr double kSmallest = 0x1p-127, kLargest = 0x1p127;
  const auto rounding = node.choice<Rounding>("round_mode", {"up", "down", "nearest"});
  const bool saturate = node.integer_or("saturate", 1) != 0;
  std::atomic<bool> negative = false;
  const auto formula = [&]<class T>(int64_t count, double* __restrict out, const T* in) {
    const double up_from = rounding == Rounding::kUp ? 0x1p-52 : rounding == Rounding::kNearest ? 0.5 : 1;
    const double too_small = saturate ? kSmallest : NAN, too_large = saturate ? kLargest : NAN;
    int64_t negatives = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto real = static_cast<double>(in[i]);
      negatives += (std::copysign(1.0, real) < 0) & !std::isnan(real);
      const auto [power, fraction] = binade_of(in[i]);
      const double chosen = fraction >= up_from ? 2 * power : power;
      out[i] = power < kSmallest ? too_small : std::fabs(real) > kLargest ? too_large : chosen;
    }
    if (negatives > 0) negative = true;
  };
  // Rounded first, because the value feeds a step.
  Tensor result = with_arithmetic(x.type(), [&]<class T>() {
    return map_blocks<double, T>(Tensor(ElementType::kFloat8E8M0, x.shape()), formula, rounded(x));
  });
  if (negative) node.unspecified("a negative value is cast to float8_e8m0fnu by its magnitude");
  return result;
}

Tensor cast_to_narrow_float(const Node& node, const Tensor& x, ElementType to) {
  // Until version 24, infinity became NaN in the types with one zero.
  const Saturation saturation(node, to, info(to).specials == Specials::kNanIsMinusZero && node.version() < 24);
  std::atomic<bool> met_nan = false;
  const auto formula = [&met_nan, saturation](int64_t count, double* out, const double* in) {
    const Saturation saturate = saturation;
    int64_t nans = 0;
    for (int64_t i = 0; i < count; ++i) {
      out[i] = saturate(in[i]);
      nans += std::isnan(in[i]) ? 1 : 0;
    }
    if (nans > 0) met_nan = true;
  };
  Tensor result = map_blocks<double, double>(Tensor(to, x.shape()), formula, x);
  if (met_nan) note_lost_nan(node, to);
  return result;
}

// The usual case, which needs no wrapping. False if a value lies outside [low, high).
bool truncate_within(const double* in, int64_t count, double low, double high, int64_t* __restrict out) {
  int64_t inside = 0;
  for (int64_t i = 0; i < count; ++i) {
    const bool fits = (in[i] >= low) & (in[i] < high);
    out[i] = static_cast<int64_t>(fits ? in[i] : 0);
    inside += fits ? 1 : 0;
  }
  return inside == count;
}

Tensor cast_real_to_integer(const Node& node, const Tensor& x, ElementType to) {
  const auto lowest = static_cast<double>(lowest_integer(to));
  const double limit = static_cast<double>(largest_integer(to)) + 1;
  // The note on 4-bit and 2-bit types rounds to nearest; for the others ONNX has no rule, and every runtime truncates.
  const bool nearest = info(to).bits < 8;
  std::atomic<bool> out_of_range = false;
  const auto whole_numbers = [&](int64_t count, int64_t* __restrict out, const double* in) {
    if (!nearest && truncate_within(in, count, lowest, std::min(limit, 0x1p63), out)) return;
    std::array<double, kMapBlock> whole;
    for (int64_t i = 0; i < count; ++i) whole[i] = nearest ? std::nearbyint(in[i]) : std::trunc(in[i]);
    const auto fits = [=](double value) { return value >= lowest && value < limit; };
    if (!std::all_of(whole.begin(), whole.begin() + count, fits)) out_of_range = true;
    encode(whole.data(), count, ElementType::kInt64, reinterpret_cast<std::byte*>(out));
  };
  // Rounded first, because the value feeds a step.
  Tensor result = map_blocks<int64_t, double>(Tensor(to, x.shape()), whole_numbers, rounded(x));
  if (out_of_range) node.unspecified(text("a value outside the range of ", to, " wraps, and NaN becomes 0"));
  return result;
}

}  // namespace

// The model asks for this rounding, so it happens under either precision.
Tensor cast(const Node& node, const Tensor& x, ElementType to) {
  if (to == ElementType::kString) {
    if (x.type() == to) return x;
    if (!is_integer(x.type()))
      node.unspecified("a number is written as the shortest plain decimal that reads back as the same float or double");
    return numbers_to_text(x);
  }
  if (x.type() == ElementType::kString) return cast(node, text_to_numbers(node, x, to), to);
  if (to == ElementType::kFloat8E8M0) return cast_to_e8m0(node, x);
  if (is_floating(to) && info(to).bits <= 8) return cast_to_narrow_float(node, x, to);
  if (is_floating(x.type()) && is_integer(to)) return cast_real_to_integer(node, x, to);
  return converted(to == ElementType::kBool ? rounded(x) : x, to);
}

namespace {

void cast_to_named_type(Node& node) {
  const std::optional<ElementType> to = parse_element_type(node.string("to"));
  require(to.has_value(), "'", node.string("to"), "' is not an element type");
  node.output(cast(node, node.input(0), *to));
}

void cast_to_numbered_type(Node& node) {
  node.output(cast(node, node.input(0), element_type_from_number(node.integer("to"))));
}
void cast_like(Node& node) { node.output(cast(node, node.input(0), node.input(1).type())); }

void bit_cast(Node& node) {
  const Tensor x = rounded(node.input(0));
  const ElementType to = element_type_from_number(node.integer("to"));
  require(x.type() != ElementType::kString && to != ElementType::kString, "strings have no bit pattern");
  require(info(to).bits == info(x.type()).bits, "cannot read the ", info(x.type()).bits, " bits of ", x.type(),
          " as the ", info(to).bits, " of ", to);
  const auto viewed_as = [owner = std::make_shared<const Tensor>(x)](ElementType type) {
    return Tensor(type, owner->shape(), owner->bytes(), owner);
  };
  if (to != ElementType::kBool) return node.output(viewed_as(to));
  if (std::any_of(x.bytes(), x.bytes(x.size()), [](std::byte code) { return code > std::byte{1}; })) {
    node.unspecified("a byte other than 0 and 1 becomes true, and loses its bit pattern");
  }
  node.output(converted(viewed_as(ElementType::kUint8), to));
}

bool truncates(const Node& node) {
  return is_floating(node.input(0).type()) && node.wants_output(0) && !is_floating(node.result(0).element_type());
}

void imply_type(StatedCase& stated) {
  if (stated.outputs[0].type) stated.imply("to", *stated.outputs[0].type);
}

const Family kCast("cast", [](Registry& registry) {
  registry.add("Cast", 1, cast_to_named_type);
  registry.add("Cast", 6, cast_to_numbered_type);
  registry.add("CastLike", 15, cast_like);
  registry.add("BitCast", 26, bit_cast);
  registry.declare({"Cast"}, {.converts = true, .elementwise = true, .step = truncates, .imply_settings = imply_type});
  registry.declare({"CastLike"}, {.converts = true, .elementwise = true, .step = truncates, .shape_only = {1}});
  registry.declare({"BitCast"}, {.elementwise = true, .step = true});
});

}  // namespace
}  // namespace assay
