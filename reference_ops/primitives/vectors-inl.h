// What the primitives that are written in Highway share. Like them, it is compiled once for each target.
#if defined(ASSAY_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_VECTORS_INL
#undef ASSAY_VECTORS_INL
#else
#define ASSAY_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "reference_ops/primitives/convert.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using FloatTag = hn::Rebind<float, Tag>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr int64_t kLanes = hn::MaxLanes(kTag);

// Highway's own is unfused where the target has no such instruction.
HWY_INLINE Vector fused(Vector a, Vector b, Vector c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  for (size_t i = 0; i < kLanes; ++i) {
    c = hn::InsertLane(c, i, std::fma(hn::ExtractLane(a, i), hn::ExtractLane(b, i), hn::ExtractLane(c, i)));
  }
  return c;
#endif
}

HWY_INLINE Vector load(const double* from) { return hn::LoadU(kTag, from); }
HWY_INLINE Vector load(const float* from) { return hn::PromoteTo(kTag, hn::LoadU(FloatTag(), from)); }
// The first `count` lanes; the rest are zero.
HWY_INLINE Vector load(const double* from, int64_t count) { return hn::LoadN(kTag, from, count); }
HWY_INLINE Vector load(const float* from, int64_t count) {
  return hn::PromoteTo(kTag, hn::LoadN(FloatTag(), from, count));
}

// Rounds the first `count` lanes as `encode` does.
HWY_INLINE void store_rounded(Vector values, float* to, int64_t count) {
  const auto narrow = hn::DemoteTo(FloatTag(), values);
  const auto settled = hn::IfThenElse(hn::IsNaN(narrow), hn::Set(FloatTag(), __builtin_nanf("")), narrow);
  count >= kLanes ? hn::StoreU(settled, FloatTag(), to) : hn::StoreN(settled, FloatTag(), to, count);
}

// Gathers the codes first, so that they are decoded by the vector.
HWY_NOINLINE inline void decode_strided(const Tensor& tensor, int64_t offset, int64_t step, int64_t count, double* to) {
  constexpr int64_t kBlock = 256;
  const int64_t width = info(tensor.storage()).bytes;
  alignas(8) std::byte codes[kBlock * sizeof(double)];
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t size = std::min(kBlock, count - start);
    const std::byte* from = tensor.bytes(offset + start * step);
    for (int64_t i = 0; i < size; ++i) {
      width == 2 ? std::memcpy(codes + 2 * i, from + 2 * i * step, 2)
                 : std::memcpy(codes + width * i, from + width * i * step, width);
    }
    decode(tensor.storage(), codes, size, to + start);
  }
}

// Calls `put(position, vector)` along a line of a tensor. The last vector is filled up with zeros.
// `line` is room for `count` values.
template <class Put>
HWY_INLINE void read_line(const Tensor& tensor, int64_t offset, int64_t step, int64_t count, double* line,
                          const Put& put) {
  const auto each = [&](const auto* from) HWY_ATTR {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) put(i, load(from + i));
    if (i < count) put(i, load(from + i, count - i));
  };
  const auto* floats = reinterpret_cast<const float*>(tensor.bytes(offset));
  const auto* doubles = reinterpret_cast<const double*>(floats);
  const ElementType storage = tensor.storage();
  if (step == 1 && storage == ElementType::kFloat32) return each(floats);
  if (step != 1 || storage != ElementType::kFloat64) {
    if (step == 1) {
      decode(storage, tensor.bytes(offset), count, line);
    } else if (storage == ElementType::kFloat32) {
      for (int64_t i = 0; i < count; ++i) line[i] = floats[i * step];
    } else if (storage == ElementType::kFloat64) {
      for (int64_t i = 0; i < count; ++i) line[i] = doubles[i * step];
    } else {
      decode_strided(tensor, offset, step, count, line);
    }
    doubles = line;
  }
  each(doubles);
}

template <class V, size_t kSide>
HWY_INLINE void transpose_square(V (&square)[kSide]) {
#if HWY_TARGET != HWY_SCALAR
  HWY_UNROLL(4) for (size_t round = 1; round < kSide; round *= 2) {
    V mixed[kSide];
    HWY_UNROLL(8) for (size_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(hn::DFromV<V>(), square[i], square[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(hn::DFromV<V>(), square[i], square[i + kSide / 2]);
    }
    HWY_UNROLL(16) for (size_t i = 0; i < kSide; ++i) square[i] = mixed[i];
  }
#endif
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
