#include "reference_ops/primitives/windows/plane_loops.h"

#include "reference_ops/base/time_limit.h"
#include "reference_ops/primitives/instruction_set.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/windows/plane_loops.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

template <class T>
void copy_runs(const T* input, std::span<const WindowGather::Run> runs, int64_t step, double* plane) {
  for (const auto& [source, target, length] : runs) {
    const T* from = input + source;
    double* to = plane + target;
    int64_t i = 0;
    if (step == 1) {
      for (; i + kLanes <= length; i += kLanes) hn::StoreU(load(from + i), kTag, to + i);
      if (i < length) hn::StoreN(load(from + i, length - i), kTag, to + i, length - i);
#if HWY_TARGET != HWY_SCALAR
    } else if (step == 2) {
      for (; i + kLanes < length; i += kLanes)
        hn::StoreU(hn::ConcatEven(kTag, load(from + 2 * i + kLanes), load(from + 2 * i)), kTag, to + i);
      const int64_t rest = 2 * (length - i) - 1;
      const Vector upper = rest > kLanes ? load(from + 2 * i + kLanes, rest - kLanes) : hn::Zero(kTag);
      hn::StoreN(hn::ConcatEven(kTag, upper, load(from + 2 * i, std::min(rest, kLanes))), kTag, to + i, length - i);
#endif
    } else {
      for (; i < length; ++i) to[i] = from[i * step];
    }
  }
}

}  // namespace

void copy_plane_runs(const Tensor& input, int64_t offset, std::span<const WindowGather::Run> runs, int64_t step,
                     double* plane) {
  if (input.storage() == ElementType::kFloat32)
    return copy_runs(reinterpret_cast<const float*>(input.bytes(offset)), runs, step, plane);
  copy_runs(reinterpret_cast<const double*>(input.bytes(offset)), runs, step, plane);
}

void correlate_plane(const WindowGather& windows, const double* plane, const double* filter, double bias, double* sums,
                     Tensor& result, int64_t offset) {
  // Enough independent sums to hide the latency of each.
  constexpr int kTogether = 7;
  const std::span<const int64_t> taps = windows.tap_offsets();
  const std::span<const int64_t> rows = windows.row_offsets();
  const int64_t length = windows.row_length();
  const int64_t size = windows.output_size();
  float* floats =
      result.storage() == ElementType::kFloat32 ? reinterpret_cast<float*>(result.mutable_bytes(offset)) : nullptr;
  int64_t row = 0;
  int64_t column = 0;
  TimeChecker time;
  while (row < std::ssize(rows)) {
    time.after(std::ssize(taps));
    const double* from[kTogether];
    int64_t to[kTogether];
    Vector sum[kTogether];
    HWY_UNROLL(7) for (int v = 0; v < kTogether; ++v) {
      const bool inside = row < std::ssize(rows);
      from[v] = inside ? plane + rows[row] + column : plane;
      to[v] = inside ? row * length + column : size;
      sum[v] = hn::Zero(kTag);
      column += kLanes;
      if (column >= length) std::tie(row, column) = std::pair(row + 1, 0);
    }
    for (size_t t = 0; t < taps.size(); ++t) {
      const Vector weight = hn::Set(kTag, filter[t]);
      HWY_UNROLL(7) for (int v = 0; v < kTogether; ++v) sum[v] = fused(weight, load(from[v] + taps[t]), sum[v]);
    }
    // Lanes past the end of a row hold nonsense, which the next row then overwrites.
    HWY_UNROLL(7) for (int v = 0; v < kTogether; ++v) {
      const Vector total = hn::Add(sum[v], hn::Set(kTag, bias));
      floats != nullptr ? store_rounded(total, floats + to[v], size - to[v]) : hn::StoreU(total, kTag, sums + to[v]);
    }
  }
  if (floats == nullptr) write(std::span(sums, size), result, offset);
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(copy_plane_runs);
HWY_EXPORT(correlate_plane);

void copy_plane_runs(const Tensor& input, int64_t offset, std::span<const WindowGather::Run> runs, int64_t step,
                     double* plane) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_DYNAMIC_DISPATCH(copy_plane_runs)(input, offset, runs, step, plane);
}

void correlate_plane(const WindowGather& windows, const double* plane, const double* filter, double bias, double* sums,
                     Tensor& result, int64_t offset) {
  HWY_DYNAMIC_DISPATCH(correlate_plane)(windows, plane, filter, bias, sums, result, offset);
}

}  // namespace assay
#endif
