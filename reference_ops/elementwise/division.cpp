#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/watch.h"

namespace assay {
namespace {

// The processor traps on the lowest integer over -1, whose quotient wraps.
template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_same_v<T, int64_t>) {
    if (b == -1) return static_cast<T>(0 - static_cast<uint64_t>(a));
  }
  return a / b;
}

// With the sign of the dividend, as in C.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_same_v<T, double>) {
    return std::fmod(a, b);
  } else {
    return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
  }
}

// With the sign of the divisor, as in Python.
template <class T>
T floored_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  if constexpr (std::is_same_v<T, double>) {
    if (remainder == 0) return std::copysign(0.0, b);
  }
  if constexpr (std::is_signed_v<T>) {
    if (remainder != 0 && (remainder < 0) != (b < 0)) return remainder + b;
  }
  return remainder;
}

template <class F>
void divide(Node& node, const F& formula) {
  const BinaryOperands in = binary_operands(node);
  with_arithmetic(in.a.type(), [&]<class T>() {
    const auto by_zero = [](T, T b) { return std::is_integral_v<T> && b == 0; };
    const auto guarded = [=](T a, T b) { return by_zero(a, b) ? T{0} : formula(a, b); };
    Watch zero(by_zero);
    node.output(zero.template map<T, T, T>(node.allocate(in.a.type(), in.shape), guarded, in.a, in.b));
    require(!zero.met(), "an integer is divided by zero");
  });
}

void div(Node& node) {
  divide(node, [](auto a, auto b) { return quotient(a, b); });
}

void mod(Node& node) {
  const int64_t fmod = node.integer("fmod");
  require(fmod == 0 || fmod == 1, "attribute 'fmod' is ", fmod, ", not 0 or 1");
  if (fmod == 1) return divide(node, [](auto a, auto b) { return truncated_remainder(a, b); });
  if (is_floating(node.input(0).type()) && node.version() < 28)
    node.deviation("floating-point operands require fmod=1; with fmod=0 the remainder takes the divisor's sign");
  divide(node, [](auto a, auto b) { return floored_remainder(a, b); });
}

void reciprocal(Node& node) {
  const bool integral = is_integer(node.input(0).type());
  Watch zero([=](double x) { return integral && x == 0; });
  node.output(zero.map<double, double>(allocate_real_result(node), [](double x) { return 1 / x; }, node.input(0)));
  require(!zero.met(), "an integer is divided by zero");
}

const Family kDivision("arithmetic", [](Registry& registry) {
  registry.add("Div", 1, div);
  registry.add("Mod", 10, mod);
  registry.add("Reciprocal", 1, reciprocal);
  registry.declare({"Div", "Reciprocal"}, {.elementwise = true});
  registry.declare({"Mod"}, {.elementwise = true, .step = true});
});

}  // namespace
}  // namespace assay
