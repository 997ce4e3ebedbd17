#include "reference_ops/primitives/windows/window_fold.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "reference_ops/base/memory.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay {
namespace {

constexpr size_t kLargeWindow = 64;

struct Sum {
  static constexpr double kOfNothing = 0;
  static double of(double a, double b) { return a + b; }
};

struct Maximum {
  static constexpr double kOfNothing = -std::numeric_limits<double>::infinity();
  // The two choices differ only between zeros, where the common bits make +0, and beside NaN.
  static double of(double a, double b) {
    const auto common = std::bit_cast<uint64_t>(a > b ? a : b) & std::bit_cast<uint64_t>(b > a ? b : a);
    return __builtin_isunordered(a, b) ? std::numeric_limits<double>::quiet_NaN() : std::bit_cast<double>(common);
  }
};

// out[i] is the fold of in[i * step + t * dilation] over the taps t. A `kStep` of 0 leaves the step to run time.
template <class Fold, int kStep>
void fold_taps(const double* __restrict in, int64_t step, int64_t taps, int64_t dilation, double* __restrict out,
               int64_t count) {
  if (kStep != 0) step = kStep;
  if (taps == 0) return void(std::fill_n(out, count, Fold::kOfNothing));
  if (taps == 1) {
    for (int64_t i = 0; i < count; ++i) out[i] = in[i * step];
    return;
  }
  for (int64_t i = 0; i < count; ++i) out[i] = Fold::of(in[i * step], in[i * step + dilation]);
  TimeChecker time;
  for (int64_t t = 2; t < taps; ++t) {
    time.after(count);
    for (int64_t i = 0; i < count; ++i) out[i] = Fold::of(out[i], in[i * step + t * dilation]);
  }
}

}  // namespace

TapRange taps_on_input(const Window::Axis& axis, int64_t position) {
  const int64_t start = position * axis.stride - axis.pad_begin;
  const int64_t begin = std::max<int64_t>(0, ceil_divide(-start, axis.dilation));
  const int64_t end = std::min(axis.kernel, ceil_divide(axis.input - start, axis.dilation));
  return begin < end ? TapRange{start + begin * axis.dilation, end - begin} : TapRange{0, 0};
}

WindowFold::WindowFold(const Window& window) {
  const Shape input = window.input_shape();
  const Shape output = window.output_shape();
  const int64_t rank = std::ssize(input);
  // The other axes of an empty plane may be of any length.
  const bool is_empty = element_count(input) == 0;
  for (int64_t i = 0; i < rank; ++i) {
    Pass pass{window.axes[i], element_count(output, 0, i), element_count(input, i + 1, rank),
              element_count(output, i + 1, rank)};
    // A dilation that reaches past the input is never applied, and must not overflow an offset.
    const int64_t dilation = std::min(pass.axis.dilation, pass.axis.input);
    check_memory(output[i], sizeof(TapRange));
    for (int64_t p = 0; p < output[i]; ++p) {
      pass.taps.push_back(is_empty ? TapRange{0, 0} : taps_on_input(pass.axis, p));
      if (pass.taps.back().count < pass.axis.kernel) continue;
      if (pass.whole_end == 0) pass.whole_begin = p;
      pass.whole_end = p + 1;
    }
    pass.axis.dilation = dilation;
    passes_.push_back(std::move(pass));
  }
}

template <class Fold>
void WindowFold::fold_line(const Pass& pass, const double* in, double* out) {
  const Window::Axis& axis = pass.axis;
  TimeChecker time;
  const auto fold_one = [&](int64_t p) {
    const auto [first, count] = pass.taps[p];
    time.after(count);
    double value = count > 0 ? in[first] : Fold::kOfNothing;
    for (int64_t t = 1; t < count; ++t) value = Fold::of(value, in[first + t * axis.dilation]);
    out[p] = value;
  };
  for (int64_t p = 0; p < pass.whole_begin; ++p) fold_one(p);
  for (int64_t p = pass.whole_end; p < axis.output; ++p) fold_one(p);
  const int64_t count = pass.whole_end - pass.whole_begin;
  if (count == 0) return;
  in += pass.taps[pass.whole_begin].first;
  out += pass.whole_begin;
  if (axis.stride == 1) return fold_taps<Fold, 1>(in, 1, axis.kernel, axis.dilation, out, count);
  if (axis.stride == 2) return fold_taps<Fold, 2>(in, 2, axis.kernel, axis.dilation, out, count);
  fold_taps<Fold, 0>(in, axis.stride, axis.kernel, axis.dilation, out, count);
}

template <class Fold>
void WindowFold::fold(const double* plane, double* out) const {
  Tensor held;  // what the previous pass left
  TimeChecker time;
  for (const Pass& pass : passes_) {
    const Window::Axis& axis = pass.axis;
    const bool last = &pass == &passes_.back();
    Tensor next = last ? Tensor() : Tensor(ElementType::kFloat64, {pass.outer, axis.output, pass.inner});
    double* to = last ? out : reinterpret_cast<double*>(next.mutable_bytes());
    vectorized([&] {
      for (int64_t o = 0; o < pass.outer; ++o) {
        const double* from = plane + o * axis.input * pass.inner;
        if (pass.inner == 1) {
          fold_line<Fold>(pass, from, to + o * axis.output);
          continue;
        }
        for (int64_t p = 0; p < axis.output; ++p) {
          time.after(pass.taps[p].count * pass.inner);
          fold_taps<Fold, 1>(from + pass.taps[p].first * pass.inner, 1, pass.taps[p].count, axis.dilation * pass.inner,
                             to + (o * axis.output + p) * pass.inner, pass.inner);
        }
      }
    });
    plane = to;
    held = std::move(next);
  }
}

void WindowFold::sum(std::span<const double> plane, std::span<double> out) const {
  fold<Sum>(plane.data(), out.data());
}

void WindowFold::maximum(std::span<const double> plane, std::span<double> out) const {
  fold<Maximum>(plane.data(), out.data());
}

bool WindowFold::has_empty_window() const {
  return std::ranges::any_of(passes_, [](const Pass& pass) {
    return std::ranges::any_of(pass.taps, [](const TapRange& range) { return range.count == 0; });
  });
}

void WindowFold::cells(int64_t position, Ints& offsets) const {
  // `offsets` still has the last window, which tells how long callers dwell on one.
  if (offsets.size() > kLargeWindow) check_time();
  offsets.assign(1, 0);
  for (const Pass& pass : passes_) {
    const auto [first, count] = pass.taps[position / pass.position_stride];
    position %= pass.position_stride;
    const int64_t known = std::ssize(offsets);
    offsets.resize(known * count);
    // Backwards, so that each offset is read before its place is taken.
    for (int64_t i = count > 0 ? known : 0; i-- > 0;) {
      const int64_t base = offsets[i] + first * pass.inner;
      for (int64_t t = 0; t < count; ++t) offsets[i * count + t] = base + t * pass.axis.dilation * pass.inner;
    }
  }
}

}  // namespace assay
