#pragma once

#include <cstdint>
#include <span>

#include "reference_ops/base/function_ref.h"

namespace assay {

// One complex signal, each real part followed by its imaginary part.
struct ComplexLane {
  std::span<double> parts;

  double& real(int64_t k) const { return parts[2 * k]; }
  double& imaginary(int64_t k) const { return parts[2 * k + 1]; }
};

using LaneVisitor = FunctionRef<void(int64_t index, ComplexLane lane)>;

// The discrete Fourier transforms of `count` signals of any positive `length`, each in O(length log length), on several
// threads at once. `load` fills a whole lane, and `store` finds its transform, which is not normalised.
// The bits of a transform depend on its own signal alone.
void fourier_transform(int64_t count, int64_t length, bool inverse, LaneVisitor load, LaneVisitor store);

}  // namespace assay
