#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

// For the tests of the primitives.
namespace assay {

inline Tensor random_tensor(ElementType type, const Shape& shape, std::mt19937_64& random) {
  const Array<double> values(type, shape);
  for (double& value : values) value = std::uniform_real_distribution(-100.0, 100.0)(random);
  return rounded(values);
}

// Holds `compute` to the bits of `expected`, rounded to its declared type, on every instruction set and thread count.
inline void expect_same_bits_everywhere(const Tensor& expected, FunctionRef<Tensor()> compute) {
  const Tensor want = rounded(expected);
  for (const InstructionSet set : available_instruction_sets()) {
    for (const int threads : {1, 2, 5}) {
      use_instruction_set(set);
      set_thread_count(threads);
      const Tensor got = compute();
      ASSERT_EQ(got.shape(), want.shape());
      ASSERT_EQ(got.storage(), want.storage());
      ASSERT_EQ(std::memcmp(got.bytes(), want.bytes(), want.byte_size()), 0)
          << text(want.type(), want.shape(), " on ", to_string(set), ", ", threads, " threads");
    }
  }
}

}  // namespace assay
