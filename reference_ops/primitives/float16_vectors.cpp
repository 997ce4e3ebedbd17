#include "reference_ops/primitives/float16_vectors.h"

#include "reference_ops/primitives/instruction_set.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/float16_vectors.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {

using HalfTag = hn::Rebind<hwy::float16_t, Tag>;
constexpr bool kHasInstructions = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

int64_t decode_float16_vectors(const std::byte* from, int64_t count, double* to) {
  int64_t i = 0;
  for (; kHasInstructions && i + kLanes <= count; i += kLanes) {
    const auto halves = hn::LoadU(HalfTag(), reinterpret_cast<const hwy::float16_t*>(from) + i);
    hn::StoreU(hn::PromoteTo(kTag, hn::PromoteTo(FloatTag(), halves)), kTag, to + i);
  }
  return i;
}

int64_t encode_float16_vectors(const double* from, int64_t count, std::byte* to) {
  const hn::RebindToUnsigned<Tag> bits_tag;
  // The bits that float32 lacks.
  const auto low = hn::Set(bits_tag, (uint64_t{1} << 29) - 1);
  int64_t i = 0;
  for (; kHasInstructions && i + kLanes <= count; i += kLanes) {
    const Vector values = load(from + i);
    const auto bits =
        hn::BitCast(bits_tag, hn::IfThenElse(hn::IsNaN(values), hn::Set(kTag, __builtin_nan("")), values));
    // The way leads through float32. Rounding to odd there leaves the last rounding as if it were the only one.
    const Vector odd = hn::BitCast(kTag, hn::AndNot(low, hn::Or(bits, hn::Add(hn::And(bits, low), low))));
    hn::StoreU(hn::DemoteTo(HalfTag(), hn::DemoteTo(FloatTag(), odd)), HalfTag(),
               reinterpret_cast<hwy::float16_t*>(to) + i);
  }
  return i;
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(decode_float16_vectors);
HWY_EXPORT(encode_float16_vectors);

int64_t decode_float16_vectors(const std::byte* from, int64_t count, double* to) {
  return instruction_set() == InstructionSet::kPortable ? 0
                                                        : HWY_DYNAMIC_DISPATCH(decode_float16_vectors)(from, count, to);
}

int64_t encode_float16_vectors(const double* from, int64_t count, std::byte* to) {
  return instruction_set() == InstructionSet::kPortable ? 0
                                                        : HWY_DYNAMIC_DISPATCH(encode_float16_vectors)(from, count, to);
}

}  // namespace assay
#endif
