#pragma once

#include <optional>
#include <random>

#include "reference_ops/core/node.h"

namespace assay {

// The draws of one execution of a random operator. They are those of numpy's RandomState, which the official data of
// Dropout assumes. The C++ standard fixes the engine's bits, but not those of its distributions, so none is used.
class RandomStream {
 public:
  // Starts from attribute 'seed' or else from the run's seed, and notes that ONNX leaves the draws open.
  explicit RandomStream(const Node& node);

  // In [0, 1), with 53 random bits.
  double uniform() {
    const auto high = static_cast<int64_t>(engine_() >> 5);
    const auto low = static_cast<int64_t>(engine_() >> 6);
    return static_cast<double>(high << 26 | low) * 0x1p-53;
  }
  // With mean 0 and variance 1.
  double normal();

 private:
  std::mt19937 engine_;
  std::optional<double> spare_normal_;
};

}  // namespace assay
