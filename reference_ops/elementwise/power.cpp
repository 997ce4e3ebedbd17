#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "reference_ops/conversion/integer_range.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/watch.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"

namespace assay {
namespace {

// As pow(x, 0.5), which differs from sqrt at -0 and at minus infinity.
double root(double x) { return std::isinf(x) || x == 0 ? std::fabs(x) : std::sqrt(x); }

// The exponents that models use most have formulas that are as accurate, and many times faster.
std::optional<Tensor> common_power(const Tensor& result, const Tensor& x, double exponent) {
  const auto apply = [&](auto formula) { return map<double, double>(result, formula, x); };
  if (exponent == 1) return apply([](double v) { return v; });
  if (exponent == 2) return apply([](double v) { return v * v; });
  if (exponent == 3) return apply([](double v) { return v * v * v; });
  if (exponent == -1) return apply([](double v) { return 1 / v; });
  if (exponent == 0.5) return apply([](double v) { return root(v); });
  if (exponent == -0.5) return apply([](double v) { return 1 / root(v); });
  return std::nullopt;
}

template <Arithmetic Exponent>
void real_powers(int64_t count, double* z, const double* x, const Exponent* y) {
  for (int64_t i = 0; i < count; ++i) z[i] = static_cast<double>(y[i]);
  math::pow(x, z, z, count);
  if constexpr (std::is_integral_v<Exponent>) {
    // An exponent too long for a double would lose its low bits, and with them the result's sign.
    for (int64_t i = 0; i < count; ++i) {
      if (std::fabs(static_cast<double>(y[i])) < 0x1p53) continue;
      const Exponent low = y[i] % 2048;
      z[i] = math::pow(x[i], static_cast<double>(y[i] - low)) * math::pow(x[i], static_cast<double>(low));
    }
  }
}

Tensor power_of_reals(const Tensor& result, const Tensor& x, const Tensor& y) {
  if (y.size() == 1) {
    if (std::optional<Tensor> power = common_power(result, x, element<double>(y))) return *power;
  }
  return with_arithmetic(y.type(), [&]<class Exponent>() {
    const auto block = [](auto... arguments) { real_powers<Exponent>(arguments...); };
    return map_blocks<double, double, Exponent>(result, block, x, y);
  });
}

uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) power *= exponent % 2 == 1 ? base : 1;
  return power;
}

// Exact for a whole exponent; otherwise the real power, truncated.
template <class Base, Arithmetic Exponent>
uint64_t integer_power(Base x, Exponent y) {
  if constexpr (std::is_same_v<Exponent, double>) {
    if (y == std::trunc(y) && std::fabs(y) < 0x1p63) return integer_power(x, static_cast<int64_t>(y));
    const double power = math::pow(static_cast<double>(x), y);
    return power < 0x1p64 ? static_cast<uint64_t>(power) : 0;
  } else {
    const bool is_unit = x == 1 || std::cmp_equal(x, -1);
    return std::cmp_less(y, 0) && !is_unit ? 0 : wrapping_power(x, y);
  }
}

bool power_fits(ElementType type, double base, double exponent) {
  const bool plainly_small = exponent == std::trunc(exponent) && std::fabs(base) < 0x1p63 &&
                             exponent * std::bit_width(static_cast<uint64_t>(std::fabs(base))) < info(type).bits - 1;
  if (plainly_small) return true;
  const double power = math::pow(base, exponent);
  return is_in_range(power, type);
}

template <class Base, Arithmetic Exponent>
void power_of_integers(Node& node, const Tensor& result, const Tensor& x, const Tensor& y) {
  Watch pole([](Base base, Exponent exponent) { return base == 0 && static_cast<double>(exponent) < 0; });
  Watch negative([](Base, Exponent exponent) { return static_cast<double>(exponent) < 0; });
  Watch out_of_range([type = x.type()](Base base, Exponent exponent) { return !power_fits(type, base, exponent); });
  const auto block = [&](int64_t count, uint64_t* z, const Base* bases, const Exponent* exponents) {
    for (int64_t i = 0; i < count; ++i) z[i] = integer_power(bases[i], exponents[i]);
    pole.check(count, bases, exponents);
    negative.check(count, bases, exponents);
    out_of_range.check(count, bases, exponents);
  };
  node.output(map_blocks<uint64_t, Base, Exponent>(result, block, x, y));
  require(!pole.met(), "the integer 0 is raised to a negative power");
  if (negative.met()) node.unspecified("a negative power of an integer is truncated toward zero");
  if (out_of_range.met()) node.unspecified("a power outside the integer's range wraps, and NaN or infinity is 0");
}

void pow(Node& node) {
  const BinaryOperands in = binary_operands(node);
  const Tensor result = node.allocate(in.a.type(), in.shape);
  if (is_floating(in.a.type())) return node.output(power_of_reals(result, in.a, in.b));
  if (!is_integer(in.a.type())) refuse_arithmetic(in.a.type());
  with_arithmetic(in.b.type(), [&]<class Exponent>() {
    const auto kernel =
        is_signed(in.a.type()) ? power_of_integers<int64_t, Exponent> : power_of_integers<uint64_t, Exponent>;
    kernel(node, result, in.a, rounded(in.b));
  });
}

const Family kPower("arithmetic", [](Registry& registry) {
  registry.add("Pow", 1, pow);
  registry.declare({"Pow"}, {.elementwise = true});
});

}  // namespace
}  // namespace assay
