#include "reference_ops/elementwise/activation_formulas.h"

#include <array>

#include "reference_ops/primitives/functions/double_double.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay::formulas {
namespace {

using In = std::span<const double>;
using Out = std::span<double>;
using Elementary = void (*)(const double*, double*, int64_t);

constexpr size_t kBlock = 256;
using Block = std::array<double, kBlock>;

// y = finish(x, function(argument(x)), more...), in blocks, so that each of the three runs on vectors.
template <class Argument, class Finish, class... More>
void around(Elementary function, In x, Out y, const Argument& argument, const Finish& finish, const More*... more) {
  for (size_t start = 0; start < x.size(); start += kBlock) {
    vectorized([=, in = &x[start], out = &y[start], count = std::min(kBlock, x.size() - start)] {
      alignas(64) Block inner;
      for (size_t i = 0; i < count; ++i) inner[i] = argument(in[i]);
      function(inner.data(), inner.data(), count);
      const Finish local = finish;  // what it captures then stays in registers
      for (size_t i = 0; i < count; ++i) inner[i] = local(in[i], inner[i], more[start + i]...);
      std::copy_n(inner.data(), count, out);
    });
  }
}

// A power of e as `scaled * scale`. Far in a tail it is subnormal while its product with x is not, so there it is
// held 2^256 times too large until the end.
struct PowerOfE {
  DoubleDouble scaled;
  double scale;

  DoubleDouble value() const { return {scaled.high * scale, scaled.low * scale}; }
};

// y = finish(x, e^exponent(x)). One rounding of an exponent near 700 would cost 700 ULP, so it comes in two parts.
template <class Exponent, class Finish, class... More>
void around_exp(In x, Out y, const Exponent& exponent, const Finish& finish, const More*... more) {
  constexpr double kTail = -600;
  // 256 ln 2, split so that adding the first part is exact.
  constexpr double kShiftHigh = 0x1.62e42fefa39ep+7;
  constexpr double kShiftLow = 0x1.e6af278ece601p-42;
  const auto shifted = [=](double value) {
    const double t = exponent(value).high;
    return t < kTail ? t + kShiftHigh : t;
  };
  const auto unshifted = [=](double value, double power, More... rest) {
    const DoubleDouble t = exponent(value);
    const double low = power == 0 ? 0 : t.high < kTail ? t.low + kShiftLow : t.low;
    return finish(value, PowerOfE{{power, power * low}, t.high < kTail ? 0x1p-256 : 1}, rest...);
  };
  around(math::exp, x, y, shifted, unshifted, more...);
}

// x * sigmoid(gate(x)), where `opens_upward` says that the gate has the sign of x.
template <class Gate>
void gated(In x, Out y, bool opens_upward, const Gate& gate) {
  const auto exponent = [=](double value) {
    const DoubleDouble t = gate(value);
    return DoubleDouble{-std::fabs(t.high), t.high < 0 ? t.low : -t.low};
  };
  around_exp(x, y, exponent, [sign = opens_upward ? 1.0 : -1.0](double value, PowerOfE e) {
    const bool closing = value * sign < 0;
    const DoubleDouble product = e.scaled * value;
    const DoubleDouble numerator = {closing ? product.high : value, closing ? product.low : 0};
    const double result = rounded_quotient(numerator, e.value() + 1) * (closing ? e.scale : 1);
    return std::copysign(std::isinf(value) ? (closing ? 0 : value) : result, value);
  });
}

// Beyond this, Gelu and Mish equal x to the last bit, and Gelu of -x is zero.
constexpr double kSaturated = 40;
// Nearer to zero a function equals its tangent, which is safe from underflow on the way.
constexpr double kLinearBelow = 0x1p-60;

// (a + 0.8) e^(a^2/2) P(Z > a) - 0.4 for a standard normal Z and 0 <= a <= 40. It stays under 0.08, so its own
// roundings hardly show in the sum with 0.4. This polynomial in t = (a - 5) / (a + 5) interpolates it at 23 Chebyshev
// nodes.
double normal_tail_excess(double t) {
  constexpr std::array<double, 23> kCoefficients = {
      7.985856015219793e-10,  4.092150615360274e-09,   -1.3969545500220078e-11, -3.3070766814769446e-08,
      -1.966157842684859e-08, 2.0663737007850184e-07,  1.0913718115288271e-07,  -1.3585957846615488e-06,
      6.61755812688596e-08,   9.315200617874153e-06,   -1.1225403367677798e-05, -5.380029887146176e-05,
      0.00019441971215020953, -1.9063676514148694e-05, -0.001719982498424245,   0.006997769527355269,
      -0.016968689512420504,  0.029219743342019683,    -0.035972113423137296,   0.026179127838029743,
      0.007816606048762723,   -0.06286077078120642,    0.046131968855036495};
  // Even and odd powers apart, so that the processor has two chains to work on.
  std::array<double, 2> sums = {};
#pragma GCC unroll 23
  for (size_t i = 0; i < kCoefficients.size(); ++i) sums[i % 2] = std::fma(sums[i % 2], t * t, kCoefficients[i]);
  return std::fma(sums[1], t, sums[0]);
}

double minus_magnitude(double x) { return -std::fabs(x); }

void log1p_of_exp(const double* in, double* out, int64_t count) {
  math::exp(in, out, count);
  math::log1p(out, out, count);
}

}  // namespace

void sigmoid(In x, Out y) {
  around(
      math::exp, x, y, [](double value) { return minus_magnitude(value); },
      [](double value, double e) { return (value < 0 ? e : 1) / (1 + e); });
}

void softplus(In x, Out y) {
  around(
      log1p_of_exp, x, y, [](double value) { return minus_magnitude(value); },
      [](double value, double excess) { return relu(value) + excess; });
}

void elu(In x, Out y, double alpha, double gamma) {
  const auto finish = [=](double value, double e) {
    return (value < 0 ? alpha : gamma) * (value < -kLinearBelow ? e : value);
  };
  around(math::expm1, x, y, [](double value) { return value; }, finish);
}

void celu(In x, Out y, double alpha) {
  around(
      math::expm1, x, y, [=](double value) { return value / alpha; },
      [=](double value, double e) {
        const double quotient = value / alpha;
        // A negative alpha makes the exponent positive, which magnifies its rounding.
        const double lost =
            std::isfinite(quotient) && std::isfinite(e) ? std::fma(-quotient, alpha, value) * (e + 1) : 0;
        return value < 0 && std::fabs(quotient) > kLinearBelow ? std::fma(alpha, e, lost) : value;
      });
}

void swish(In x, Out y, double alpha) {
  if (alpha == 0) return static_cast<void>(std::ranges::transform(x, y.begin(), [](double v) { return v / 2; }));
  gated(x, y, alpha > 0, [=](double value) { return exact_product(alpha, value); });
}

// tanh(ln(1 + e)) = n / (n + 2), where n = e (e + 2).
void mish(In x, Out y) {
  around_exp(
      x, y, [](double value) { return DoubleDouble{std::min(value, kSaturated)}; },
      [](double value, PowerOfE e) {
        const PowerOfE n = {e.scaled * (e.value() + 2), e.scale};
        const double result = rounded_quotient(n.scaled * value, n.value() + 2) * e.scale;
        return std::copysign(value > kSaturated ? value : std::isinf(value) ? 0 : result, value);
      });
}

// max(x, 0) - |x| P(Z > |x|), which has none of the cancellation of 1 + erf.
void gelu(In x, Out y) {
  const auto magnitude = [](double value) { return std::min(std::fabs(value), kSaturated); };
  const auto exponent = [=](double value) { return exact_product(magnitude(value), magnitude(value) / -2); };
  const auto finish = [=](double value, PowerOfE e, double excess) {
    const double a = magnitude(value);
    const double tail = rounded_quotient(e.scaled * exact_sum(0.4, excess) * a, exact_sum(a, 0.8));
    return a < kLinearBelow ? value / 2 : std::copysign(relu(value) - tail * e.scale, value);
  };
  for (size_t start = 0; start < x.size(); start += kBlock) {
    const In in = x.subspan(start, std::min(kBlock, x.size() - start));
    alignas(64) Block excess;
    // In one loop, the chain of steps would be too long for the processor to overlap with the next element's.
    vectorized([&excess, in, magnitude] {
      for (size_t i = 0; i < in.size(); ++i) excess[i] = (magnitude(in[i]) - 5) / (magnitude(in[i]) + 5);
      for (size_t i = 0; i < in.size(); ++i) excess[i] = normal_tail_excess(excess[i]);
    });
    around_exp(in, y.subspan(start), exponent, finish, excess.data());
  }
}

// (1 + tanh(u)) / 2 = sigmoid(2u).
void gelu_tanh(In x, Out y) {
  gated(x, y, true, [](double value) {
    constexpr DoubleDouble kLinear = {0x1.9884533d43651p+0, -0x1.cbc0d30ebfd15p-54};  // 2 sqrt(2 / pi)
    constexpr DoubleDouble kCubic = {0x1.2444f2a4d8b4bp-4, -0x1.6c843a29d1c7p-61};    // 0.044715 times that
    const double bounded = std::clamp(value, -kSaturated, kSaturated);
    return (exact_product(bounded, bounded) * kCubic + kLinear) * bounded;
  });
}

}  // namespace assay::formulas
