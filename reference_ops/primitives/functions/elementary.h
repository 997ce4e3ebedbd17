#pragma once

#include <cstdint>

// Elementary functions with the same bits on every machine. Kernels use these, never <cmath>'s, for anything that
// IEEE 754 does not round exactly (so std::sqrt, std::fma, std::floor, std::fmod and std::ldexp are fine).
// Each comes for one value and for `count` values; `in` and `out` may be the same.
namespace assay::math {

// clang-format off
#define ASSAY_ELEMENTARY_FUNCTIONS(X) \
  X(exp, u10) X(expm1, u10) X(log, u10) X(log1p, u10) X(erf, u10) X(erfc, u15) \
  X(sin, u10) X(cos, u10) X(tan, u10) X(asin, u10) X(acos, u10) X(atan, u10) X(sinpi, u05) X(cospi, u05) \
  X(sinh, u10) X(cosh, u10) X(tanh, u10) X(asinh, u10) X(acosh, u10) X(atanh, u10)
// clang-format on

#define ASSAY_DECLARE(name, accuracy) \
  double name(double x);              \
  void name(const double* in, double* out, int64_t count);
ASSAY_ELEMENTARY_FUNCTIONS(ASSAY_DECLARE)
#undef ASSAY_DECLARE

double pow(double base, double exponent);
void pow(const double* base, const double* exponent, double* out, int64_t count);

}  // namespace assay::math
