#include "reference_ops/primitives/spectra/fourier.h"

#include <gtest/gtest.h>

#include <bit>
#include <vector>

#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// The bits of the transforms of signals [first, first + count).
std::vector<uint64_t> transform_bits(int64_t first, int64_t count, int64_t length) {
  std::vector<uint64_t> bits(2 * count * length);
  fourier_transform(
      count, length, false,
      [&](int64_t index, ComplexLane lane) {
        for (int64_t k = 0; k < length; ++k) {
          lane.real(k) = 1.0 / static_cast<double>(1 + (first + index + k) % 13);
          lane.imaginary(k) = -1.0 / static_cast<double>(3 + (first + index) * k % 11);
        }
      },
      [&](int64_t index, ComplexLane lane) {
        for (int64_t k = 0; k < length; ++k) {
          bits[2 * (index * length + k)] = std::bit_cast<uint64_t>(lane.real(k));
          bits[2 * (index * length + k) + 1] = std::bit_cast<uint64_t>(lane.imaginary(k));
        }
      });
  return bits;
}

TEST(Fourier, BitsDependOnNeitherCompanyNorThreadsNorInstructionSet) {
  constexpr int64_t kSignals = 9;
  const InstructionSet before = instruction_set();
  for (const int64_t length : {1, 8, 13, 840, 1009, 40320}) {
    use_instruction_set(InstructionSet::kPortable);
    set_thread_count(1);
    std::vector<uint64_t> alone;
    for (int64_t i = 0; i < kSignals; ++i) {
      for (const uint64_t bits : transform_bits(i, 1, length)) alone.push_back(bits);
    }
    set_thread_count(3);
    for (const InstructionSet set : available_instruction_sets()) {
      use_instruction_set(set);
      EXPECT_TRUE(transform_bits(0, kSignals, length) == alone) << length << " on " << to_string(set);
      EXPECT_TRUE(transform_bits(0, 1, length) == std::vector(alone.begin(), alone.begin() + 2 * length)) << length;
    }
  }
  use_instruction_set(before);
  set_thread_count(0);
}

}  // namespace
}  // namespace assay
