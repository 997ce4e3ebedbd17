#include "reference_ops/primitives/lanes/extreme_position.h"

#include <atomic>
#include <cmath>

#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/lanes/extreme_position.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// One pass finds the value, and a second stops where it is.
template <class E>
int64_t locate(const E* lane, int64_t length, Extreme extreme, Tie tie) {
  constexpr hn::ScalableTag<E> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  const int64_t last = (length - 1) / kLanes * kLanes;
  // Filled up with copies of its first value.
  const auto tail = hn::LoadNOr(hn::Set(kTag, lane[last]), kTag, lane + last, length - last);
  auto best = tail;
  auto nan = hn::Not(hn::Eq(tail, tail));
  for (int64_t i = 0; i < last; i += kLanes) {
    const auto values = hn::LoadU(kTag, lane + i);
    best = extreme == Extreme::kGreatest ? hn::Max(best, values) : hn::Min(best, values);
    if constexpr (std::is_floating_point_v<E>) nan = hn::Or(nan, hn::IsNaN(values));
  }
  best = extreme == Extreme::kGreatest ? hn::MaxOfLanes(kTag, best) : hn::MinOfLanes(kTag, best);
  const bool has_nan = !hn::AllFalse(kTag, nan);
  const int64_t step = tie == Tie::kFirst ? kLanes : -kLanes;
  for (int64_t i = tie == Tie::kFirst ? 0 : last;; i += step) {
    const auto values = i == last ? tail : hn::LoadU(kTag, lane + i);
    auto matches = has_nan ? hn::Not(hn::Eq(values, values)) : hn::Eq(values, best);
    if (i == last) matches = hn::And(matches, hn::FirstN(kTag, length - last));
    if (hn::AllFalse(kTag, matches)) continue;
    return i + (tie == Tie::kFirst ? hn::FindKnownFirstTrue(kTag, matches) : hn::FindKnownLastTrue(kTag, matches));
  }
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {
namespace {

template <class E>
int64_t position_in(std::span<const E> lane, Extreme extreme, Tie tie) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_EXPORT_T(table, locate<E>);
  return HWY_DYNAMIC_DISPATCH_T(table)(lane.data(), std::ssize(lane), extreme, tie);
}

}  // namespace

int64_t extreme_position(std::span<const double> lane, Extreme extreme, Tie tie) {
  return position_in(lane, extreme, tie);
}

bool find_extremes(const Tensor& input, const Lanes& lanes, Extreme extreme, Tie tie, const Array<int64_t>& positions) {
  std::atomic<bool> met_nan = false;
  const auto search = [&]<class E>(std::span<const E> lane) {
    const int64_t position = position_in(lane, extreme, tie);
    if (std::isnan(lane[position])) met_nan = true;
    return position;
  };
  // The commonest types are searched as they are stored, so that a vector holds more of them.
  const auto as_stored = [&]<class E>() {
    parallel_for(lanes.outer, lanes.length * sizeof(E) / sizeof(float) + 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        positions[i] = search(std::span(reinterpret_cast<const E*>(input.bytes(i * lanes.length)), lanes.length));
      }
    });
  };
  if (lanes.inner == 1 && input.storage() == ElementType::kFloat32) {
    as_stored.operator()<float>();
  } else if (lanes.inner == 1 && input.storage() == ElementType::kInt8) {
    as_stored.operator()<int8_t>();
  } else if (lanes.inner == 1 && input.storage() == ElementType::kUint8) {
    as_stored.operator()<uint8_t>();
  } else {
    with_arithmetic(input.type(), [&]<class T>() {
      map_lanes<int64_t, T>(positions, input, lanes,
                            [&](int64_t, std::span<const T> lane, std::span<int64_t> out) { out[0] = search(lane); });
    });
  }
  return met_nan;
}

}  // namespace assay
#endif
