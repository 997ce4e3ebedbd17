#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <random>
#include <string>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// What the structure-aware mutators share. Mutating bytes alone would seldom get past the parser.
namespace assay::fuzzing {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int below(size_t count) { return static_cast<int>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class List>
  auto& pick(List& list) {
    return list[below(list.size())];
  }

  // Mostly small, so that the input stays nearly valid; else at the edge of some type's range.
  int64_t integer() {
    if (!one_in(3)) return below(12) - 3;
    static constexpr std::array kBits = {4, 7, 8, 16, 20, 31, 32, 40, 53, 62, 63, 63};
    const uint64_t edge = (uint64_t{1} << pick(kBits)) + below(3) - 1;
    return static_cast<int64_t>(one_in(3) ? 0 - edge : edge);
  }

  double real() {
    using Limits = std::numeric_limits<double>;
    static constexpr std::array kEdges = {0.0,
                                          0.5,
                                          1e-3,
                                          1e-30,
                                          1e-45,
                                          1e-310,
                                          1e4,
                                          1e10,
                                          1e19,
                                          3e38,
                                          1e300,
                                          Limits::max(),
                                          Limits::infinity(),
                                          Limits::quiet_NaN()};
    if (one_in(3)) return static_cast<double>(integer());
    return one_in(3) ? -pick(kEdges) : pick(kEdges);
  }

 private:
  std::mt19937 engine_;
};

// By libFuzzer's own mutations, which have learnt from the comparisons that the product makes.
inline std::string mutated_bytes(std::string bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

// Hands a mutant to libFuzzer; an empty or oversized one gives way to a mutation of the bytes.
inline size_t hand_over(const std::string& mutant, uint8_t* data, size_t size, size_t max_size) {
  if (mutant.empty() || mutant.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  std::ranges::copy(mutant, data);
  return mutant.size();
}

}  // namespace assay::fuzzing
