#include "reference_ops/primitives/functions/elementary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <string_view>

#include "reference_ops/primitives/functions/elementary_vectors.h"
#include "reference_ops/primitives/instruction_set.h"

// SLEEF's header declares these only where the whole file is compiled for fused multiply-add.
extern "C" {
#define ASSAY_SLEEF(name, accuracy) double Sleef_finz_##name##d1_##accuracy##purecfma(double);
ASSAY_ELEMENTARY_FUNCTIONS(ASSAY_SLEEF)
double Sleef_finz_powd1_u10purecfma(double, double);
}

namespace assay::math {
namespace {

// Where SLEEF overflows before the function does, another formula takes over.
struct Guard {
  double above = std::numeric_limits<double>::infinity();
  double (*formula)(double) = nullptr;
};

// e^|x| / 2. The exponent is lowered by 2 ln 2, split so that the subtraction is exact.
double half_exp(double x) {
  constexpr double kHigh = 0x1.62e42fefa38p0;
  constexpr double kLow = 0x1.ef35793c7673p-44;
  const double quarter = exp(std::fabs(x) - kHigh);
  return std::isinf(quarter) ? quarter : 2 * std::fma(-kLow, quarter, quarter);
}

double log_twice(double x) {
  return x < std::numeric_limits<double>::max() / 2 ? log(2 * x) : log(x) + std::numbers::ln2;
}

constexpr Guard guard_of(std::string_view name) {
  if (name == "sinh") return {709, [](double x) { return std::copysign(half_exp(x), x); }};
  if (name == "cosh") return {709, half_exp};
  if (name == "asinh") return {1e150, [](double x) { return std::copysign(log_twice(std::fabs(x)), x); }};
  if (name == "acosh") return {1e150, log_twice};
  if (name == "log1p") return {1e300, [](double x) { return log(x); }};
  return {};
}

#ifdef __x86_64__
#define ASSAY_BY_VECTORS(name, ...)                                         \
  (instruction_set() == InstructionSet::kAvx512 ? avx512::name(__VA_ARGS__) \
   : instruction_set() == InstructionSet::kAvx2 ? avx2::name(__VA_ARGS__)   \
                                                : 0)
#else
#define ASSAY_BY_VECTORS(name, ...) 0
#endif

bool needs_guard(const Guard& guard, const double* in, int64_t count) {
  return guard.formula != nullptr && std::any_of(in, in + count, [&](double x) { return std::fabs(x) > guard.above; });
}

}  // namespace

#define ASSAY_DEFINE(name, accuracy)                                                                       \
  double name(double x) {                                                                                  \
    constexpr Guard kGuard = guard_of(#name);                                                              \
    return needs_guard(kGuard, &x, 1) ? kGuard.formula(x) : Sleef_finz_##name##d1_##accuracy##purecfma(x); \
  }                                                                                                        \
  void name(const double* in, double* out, int64_t count) {                                                \
    constexpr Guard kGuard = guard_of(#name);                                                              \
    int64_t i = needs_guard(kGuard, in, count) ? 0 : ASSAY_BY_VECTORS(name, in, out, count);               \
    for (; i < count; ++i) out[i] = name(in[i]);                                                           \
  }
ASSAY_ELEMENTARY_FUNCTIONS(ASSAY_DEFINE)

double pow(double base, double exponent) {
  const double power = Sleef_finz_powd1_u10purecfma(base, exponent);
  if (!std::isinf(power) || base == 0 || std::isinf(base) || std::isinf(exponent)) return power;
  // SLEEF overflows a millionth too early, so a sliver of the exponent is split off.
  const double lower = exponent * (1 - 0x1p-20);
  const double most = Sleef_finz_powd1_u10purecfma(std::fabs(base), lower);
  if (std::isinf(most)) return power;
  return std::copysign(std::fma(most, expm1((exponent - lower) * log(std::fabs(base))), most), power);
}

void pow(const double* base, const double* exponent, double* out, int64_t count) {
  // By way of a block, since the guard needs the operands, which `out` may overwrite.
  constexpr int64_t kBlock = 64;
  for (int64_t start = 0; start < count; start += kBlock) {
    std::array<double, kBlock> powers;
    const int64_t size = std::min(kBlock, count - start);
    const int64_t done = ASSAY_BY_VECTORS(pow, base + start, exponent + start, powers.data(), size);
    for (int64_t i = 0; i < size; ++i) {
      out[start + i] = i < done && !std::isinf(powers[i]) ? powers[i] : pow(base[start + i], exponent[start + i]);
    }
  }
}

}  // namespace assay::math
