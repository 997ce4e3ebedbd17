#include "reference_ops/conversion/cast.h"

#include <atomic>
#include <cmath>
#include <limits>

#include "reference_ops/conversion/number_text.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {

Saturation::Saturation(const Node& node, ElementType type)
    : largest_(info(type).bits == 8 && node.integer_or("saturate", 1) != 0 ? info(type).largest
                                                                           : std::numeric_limits<double>::infinity()),
      // Until version 24 of Cast, to whose tables the others refer, infinity became NaN in the types with one zero.
      keeps_infinity_(info(type).specials == Specials::kNanIsMinusZero && node.version() < 24) {}

namespace {

Tensor cast_to_e8m0(const Node& node, const Tensor& x) {
  enum class Rounding { kUp, kDown, kNearest };
  const auto rounding = node.choice<Rounding>("round_mode", {"up", "down", "nearest"});
  const bool saturate = node.integer_or("saturate", 1) != 0;
  const Array<const double> in = widen<double>(x);
  const Array<double> out(ElementType::kFloat8E8M0, x.shape());
  bool negative = false;
  for (int64_t i = 0; i < x.size(); ++i) {
    negative |= std::signbit(in[i]) && !std::isnan(in[i]);
    const double magnitude = std::fabs(in[i]);
    if (magnitude >= 0x1p-127 && magnitude <= 0x1p127) {
      const double below = std::ldexp(1.0, std::ilogb(magnitude));
      const bool up =
          rounding == Rounding::kUp ? magnitude > below : rounding == Rounding::kNearest && magnitude >= 1.5 * below;
      out[i] = up ? 2 * below : below;
    } else {
      out[i] = !saturate || std::isnan(magnitude) ? std::nan("") : magnitude < 1 ? 0x1p-127 : 0x1p127;
    }
  }
  if (negative) node.unspecified("a negative value is cast to float8_e8m0fnu by its magnitude");
  return rounded(out);
}

Tensor cast_real_to_integer(const Node& node, const Tensor& x, ElementType to) {
  const auto lowest = static_cast<double>(lowest_integer(to));
  const double limit = static_cast<double>(largest_integer(to)) + 1;
  // The note on 4-bit and 2-bit types rounds to nearest; for the others ONNX has no rule, and every runtime truncates.
  const bool nearest = info(to).bits < 8;
  std::atomic<bool> out_of_range = false;
  const auto whole_numbers = [&](int64_t count, double* out, const double* in) {
    int64_t outside = 0;
    for (int64_t i = 0; i < count; ++i) {
      out[i] = nearest ? std::nearbyint(in[i]) : std::trunc(in[i]);
      outside += out[i] >= lowest && out[i] < limit ? 0 : 1;
    }
    if (outside > 0) out_of_range = true;
  };
  // Rounded first, because the value feeds a step.
  Tensor result = map_blocks<double, double>(Tensor(to, x.shape()), whole_numbers, rounded(x));
  if (out_of_range) node.unspecified(text("a value outside the range of ", to, " wraps, and NaN becomes 0"));
  return result;
}

// The model asks for this rounding, so it happens under either precision.
Tensor cast(const Node& node, const Tensor& x, ElementType to) {
  if (to == ElementType::kString) {
    if (x.type() == to) return x;
    if (!is_integer(x.type())) node.unspecified("a number is written with the fewest digits that read back as it");
    return numbers_to_text(x);
  }
  if (x.type() == ElementType::kString) return cast(node, text_to_numbers(node, x, to), to);
  if (to == ElementType::kFloat8E8M0) return cast_to_e8m0(node, x);
  if (is_floating(to) && info(to).bits == 8) return map<double, double>(Tensor(to, x.shape()), Saturation(node, to), x);
  if (is_floating(x.type()) && is_integer(to)) return cast_real_to_integer(node, x, to);
  return converted(to == ElementType::kBool ? rounded(x) : x, to);
}

void cast_to_named_type(Node& node) {
  const std::optional<ElementType> to = parse_element_type(node.string("to"));
  require(to.has_value(), "'", node.string("to"), "' is not an element type");
  node.output(cast(node, node.input(0), *to));
}

void cast_to_numbered_type(Node& node) {
  node.output(cast(node, node.input(0), element_type_from_number(node.integer("to"))));
}
void cast_like(Node& node) { node.output(cast(node, node.input(0), node.input(1).type())); }

const Family kCast("cast", [](Registry& registry) {
  registry.add("Cast", 1, cast_to_named_type);
  registry.add("Cast", 6, cast_to_numbered_type);
  registry.add("CastLike", 15, cast_like);
});

}  // namespace
}  // namespace assay
