#include "reference_ops/primitives/windows/window_scatter.h"

#include <algorithm>
#include <utility>

#include "reference_ops/base/memory.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay {

WindowScatter::WindowScatter(const Window& window) : target_step_(window.axes.back().stride) {
  const int64_t rank = std::ssize(window.axes);
  const Shape kernel = window.kernel_shape();
  const Shape positions = window.output_shape();
  const int64_t position_count = element_count(positions);
  if (position_count == 0) return;
  check_memory(checked_multiply(element_count(kernel), position_count / positions.back()), 2 * sizeof(Run));
  const Ints source_strides = row_major_strides(positions);
  const Ints target_strides = row_major_strides(window.input_shape());

  Shape box(rank);  // the positions at which a tap falls on the input
  Ints target_steps(rank);
  check_time();
  for_each_index(kernel, [&](const Ints& tap, int64_t flat_tap) {
    Run corner{flat_tap * position_count, 0, 0};
    for (int64_t i = 0; i < rank; ++i) {
      const Window::Axis& axis = window.axes[i];
      const int64_t start = tap[i] * axis.dilation - axis.pad_begin;
      const int64_t begin = std::max<int64_t>(0, ceil_divide(-start, axis.stride));
      box[i] = std::min(axis.output, ceil_divide(checked_add(axis.input, -start), axis.stride)) - begin;
      if (box[i] <= 0) return;
      corner.source += begin * source_strides[i];
      corner.target += (start + begin * axis.stride) * target_strides[i];
      target_steps[i] = box[i] > 1 ? axis.stride * target_strides[i] : 0;
    }
    const int64_t length = std::exchange(box.back(), 1);
    for_each_index(box, [&](const Ints& row, int64_t) {
      runs_.push_back(
          {corner.source + offset_of(row, source_strides), corner.target + offset_of(row, target_steps), length});
    });
  });
}

template <class T>
void WindowScatter::add(const T* columns, T* plane) const {
  vectorized([&, step = target_step_] {
    for (const auto [source, target, length] : runs_) {
      const T* __restrict from = columns + source;
      T* __restrict to = plane + target;
      if (step == 1) {
        for (int64_t i = 0; i < length; ++i) to[i] += from[i];
      } else {
        for (int64_t i = 0; i < length; ++i) to[i * step] += from[i];
      }
    }
  });
}

template void WindowScatter::add(const double*, double*) const;
template void WindowScatter::add(const uint64_t*, uint64_t*) const;

}  // namespace assay
