#pragma once

#include "reference_ops/primitives/functions/elementary.h"

// SLEEF's vector forms. Each does the whole vectors, and returns how many values that is.
// Each namespace has a file that is compiled with its instruction set's flags: under a mere target
// attribute, Clang would pass the vectors on the stack while SLEEF looks for them in registers.
#define ASSAY_DECLARE_VECTORS(name, accuracy) int64_t name(const double* in, double* out, int64_t count);

namespace assay::math::avx2 {
ASSAY_ELEMENTARY_FUNCTIONS(ASSAY_DECLARE_VECTORS)
int64_t pow(const double* base, const double* exponent, double* out, int64_t count);
}  // namespace assay::math::avx2

namespace assay::math::avx512 {
ASSAY_ELEMENTARY_FUNCTIONS(ASSAY_DECLARE_VECTORS)
int64_t pow(const double* base, const double* exponent, double* out, int64_t count);
}  // namespace assay::math::avx512
