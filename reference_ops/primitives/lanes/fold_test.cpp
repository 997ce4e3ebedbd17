#include "reference_ops/primitives/lanes/fold.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

// Between them, these cross a tile in each direction.
const std::vector<Shape> kShapes = {{}, {9000}, {3, 1, 5}, {700, 3, 4}, {2, 35, 300}, {2, 2100, 3}, {3, 2, 4, 5}};

// Sums of whole numbers are exact in any order.
Array<double> seeded(const Shape& shape, bool whole) {
  std::mt19937 random(1);
  const Array<double> values(shape);
  for (double& value : values) value = (static_cast<int>(random() % 2001) - 1000) / (whole ? 1.0 : 7.0);
  return values;
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

TEST(Fold, AgreesWithAPlainLoopOnEverySetOfAxes) {
  for (const Shape& shape : kShapes) {
    const Array<double> x = seeded(shape, true);
    for (int mask = 0; mask < 1 << x.rank(); ++mask) {
      Ints axes;
      Shape folded = shape;
      for (int64_t axis = 0; axis < x.rank(); ++axis) {
        if ((mask >> axis & 1) != 0) folded[axes.emplace_back(axis)] = 1;
      }
      const Array<double> squares(folded), greatest(folded);
      std::ranges::fill(greatest, -HUGE_VAL);
      const Ints strides = broadcast_strides(folded, shape);
      for_each_index(shape, [&](const Ints& index, int64_t flat) {
        const int64_t at = offset_of(index, strides);
        squares[at] += x[flat] * x[flat];
        greatest[at] = std::max(greatest[at], x[flat]);
      });
      const auto square = [](std::span<double> values) {
        for (double& value : values) value *= value;
      };
      EXPECT_TRUE(same_bits(fold<double>(x, axes, Fold::kSum, square), squares)) << text(shape, axes);
      EXPECT_TRUE(same_bits(fold<double>(x, axes, Fold::kMaximum), greatest)) << text(shape, axes);
    }
  }
}

TEST(Fold, GivesTheSameBitsFromStoredElementsAsFromWidenedOnes) {
  std::mt19937_64 random(1);
  for (const ElementType type :
       {ElementType::kFloat32, ElementType::kFloat64, ElementType::kInt8, ElementType::kUint8}) {
    const Tensor x = random_tensor(type, {2, 24, 264}, random);
    for (const Ints& axes : {Ints{1}, Ints{2}, Ints{0, 1, 2}}) {
      for (const Fold how : {Fold::kSum, Fold::kMaximum, Fold::kMinimum}) {
        with_arithmetic(type, [&]<class T>() {
          expect_same_bits_everywhere(fold<T>(x, axes, how, [](std::span<T>) {}),
                                      [&]() -> Tensor { return fold<T>(x, axes, how); });
        });
      }
    }
  }
}

TEST(Fold, GivesTheSameBitsOnAnyThreadsAndInstructionSet) {
  const Array<double> x = seeded({5, 90, 300}, false);
  const InstructionSet usual = instruction_set();
  for (const Ints& axes : {Ints{1}, Ints{0, 2}, Ints{0, 1, 2}}) {
    const Tensor first = fold<double>(x, axes, Fold::kSum);
    for (const InstructionSet set : available_instruction_sets()) {
      use_instruction_set(set);
      for (const int threads : {1, 3}) {
        set_thread_count(threads);
        EXPECT_TRUE(same_bits(fold<double>(x, axes, Fold::kSum), first));
      }
    }
  }
  use_instruction_set(usual);
  set_thread_count(0);
}

TEST(Fold, ExtremesOfZerosAndNansAreThoseOfALane) {
  const Array<double> pair(Shape{2});
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(std::isnan(value) ? std::nan("") : value); };
  for (const double a : {0.0, -0.0, 1.0, -HUGE_VAL, HUGE_VAL, std::nan(""), -std::nan("")}) {
    for (const double b : {0.0, -0.0, -2.0, HUGE_VAL, std::nan("")}) {
      pair[0] = a;
      pair[1] = b;
      EXPECT_EQ(bits(fold<double>(pair, {0}, Fold::kMaximum)[0]), bits(maximum(pair.span()))) << a << " " << b;
      EXPECT_EQ(bits(fold<double>(pair, {0}, Fold::kMinimum)[0]), bits(minimum(pair.span()))) << a << " " << b;
    }
  }
}

TEST(MapLanes, VisitsEachLaneOfAnyAxisWhole) {
  for (const Shape& shape : kShapes) {
    const Array<double> x = seeded(shape, false);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Lanes lanes(shape, axis);
      const Array<double> want(shape);
      for (int64_t at = 0; at < x.size(); ++at) {
        const int64_t k = at / lanes.inner % lanes.length;
        const int64_t lane = at / lanes.inner / lanes.length * lanes.inner + at % lanes.inner;
        want[at] = x[at + (lanes.length - 1 - 2 * k) * lanes.inner] + lane;
      }
      const auto reverse = [](int64_t lane, std::span<const double> in, std::span<double> out) {
        for (size_t k = 0; k < in.size(); ++k) out[k] = in[in.size() - 1 - k] + lane;
      };
      EXPECT_TRUE(same_bits(map_lanes<double, double>(Tensor::like(x, shape), x, lanes, reverse), want));
    }
  }
}

}  // namespace
}  // namespace assay
