#include "reference_ops/generators/random_stream.h"

#include <bit>
#include <cmath>
#include <utility>

#include "reference_ops/primitives/functions/elementary.h"

namespace assay {
namespace {

uint64_t seed_of(const Node& node) {
  if (!node.has("seed")) return node.draw_seed();
  // Dropout's seed is an integer, and every other operator's a float.
  if (node.spec().op == "Dropout") return static_cast<uint64_t>(node.integer("seed"));
  const double seed = node.real("seed");
  const bool whole = seed >= 0 && seed < 0x1p64 && seed == std::trunc(seed);
  return whole ? static_cast<uint64_t>(seed) : std::bit_cast<uint64_t>(seed);
}

// Numpy takes seeds of 32 bits. Larger ones keep all their bits.
std::mt19937 engine_for(uint64_t seed) {
  if (seed <= UINT32_MAX) return std::mt19937(seed);
  std::seed_seq halves{seed & UINT32_MAX, seed >> 32};
  return std::mt19937(halves);
}

}  // namespace

RandomStream::RandomStream(const Node& node) : engine_(engine_for(seed_of(node))) {
  node.unspecified("ONNX does not specify a random generator; MT19937 is used");
}

// Marsaglia's polar method, which gives two at a time.
double RandomStream::normal() {
  if (spare_normal_) return *std::exchange(spare_normal_, std::nullopt);
  while (true) {
    const double x = 2 * uniform() - 1;
    const double y = 2 * uniform() - 1;
    const double squared_radius = x * x + y * y;
    if (squared_radius >= 1 || squared_radius == 0) continue;
    const double factor = std::sqrt(-2 * math::log(squared_radius) / squared_radius);
    spare_normal_ = factor * x;
    return factor * y;
  }
}

}  // namespace assay
