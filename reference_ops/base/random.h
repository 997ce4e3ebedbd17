#pragma once

#include <cstdint>
#include <string_view>

namespace assay {

// SplitMix64 with distributions of its own: the standard library's differ from one implementation to the next.
class Random {
 public:
  // Streams of different labels are independent, so that adding one does not change the others.
  explicit Random(uint64_t seed, std::string_view label = "") : state_(seed) {
    for (const char c : label) state_ = bits() ^ static_cast<uint8_t>(c);
  }

  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  // Both ends included.
  int64_t integer(int64_t low, int64_t high) {
    const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(low) + (span == 0 ? bits() : bits() % span));
  }

  double real(double low, double high) { return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability = 0.5) { return real(0, 1) < probability; }

 private:
  uint64_t state_;
};

}  // namespace assay
