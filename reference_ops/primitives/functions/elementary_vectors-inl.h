// Defines one namespace of elementary_vectors.h. It may use no inline function that other files have too, since the
// linker could keep this copy for processors that cannot run it.
#include <immintrin.h>
#include <sleef.h>

#include "reference_ops/primitives/functions/elementary_vectors.h"

namespace assay::math::ASSAY_VECTORS {
namespace {

template <class Function, class... In>
int64_t by_vectors(Function function, double* out, int64_t count, const In*... in) {
  constexpr int64_t kLanes = sizeof(ASSAY_LOAD(out)) / sizeof(double);
  for (int64_t i = 0; i + kLanes <= count; i += kLanes) ASSAY_STORE(out + i, function(ASSAY_LOAD(in + i)...));
  return count / kLanes * kLanes;
}

}  // namespace

#define ASSAY_DEFINE_VECTORS(name, accuracy)                                                  \
  int64_t name(const double* in, double* out, int64_t count) {                                \
    return by_vectors([](auto x) { return ASSAY_SLEEF(name, accuracy)(x); }, out, count, in); \
  }
ASSAY_ELEMENTARY_FUNCTIONS(ASSAY_DEFINE_VECTORS)

int64_t pow(const double* base, const double* exponent, double* out, int64_t count) {
  return by_vectors([](auto x, auto y) { return ASSAY_SLEEF(pow, u10)(x, y); }, out, count, base, exponent);
}

}  // namespace assay::math::ASSAY_VECTORS
