#pragma once

#include <cstdint>

#include "reference_ops/core/function_ref.h"

namespace assay {

// One complex signal, among others with which it is interleaved.
struct ComplexLane {
  double* reals;
  double* imaginaries;
  int64_t step;

  double& real(int64_t k) const { return reals[k * step]; }
  double& imaginary(int64_t k) const { return imaginaries[k * step]; }
};

using LaneVisitor = FunctionRef<void(int64_t index, ComplexLane lane)>;

// The discrete Fourier transforms of `count` signals of any positive `length`, each in O(length log length), on several
// threads at once. `load` finds a lane filled with zeros, and `store` finds its transform, which is not normalised.
// The bits of a transform depend on its own signal alone.
void fourier_transform(int64_t count, int64_t length, bool inverse, LaneVisitor load, LaneVisitor store);

}  // namespace assay
