#include "reference_ops/primitives/windows/window.h"

#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/primitives/windows/plane_loops.h"

namespace assay {
namespace {

// One axis, rearranged into phases: a phase holds every stride-th input position from its start. Taps that fall in step
// share one, and read it from different places.
struct Phases {
  Ints starts;
  int64_t length;
  Ints tap_phase;
  Ints tap_shift;
};

Phases split_into_phases(const Window::Axis& axis) {
  check_memory(axis.kernel, 4 * sizeof(int64_t));
  const int64_t reach = checked_multiply(axis.kernel - 1, axis.dilation);
  Phases shared{.length = checked_add(axis.output, reach / axis.stride)};
  Phases separate{.length = axis.output};
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t start = tap * axis.dilation % axis.stride - axis.pad_begin;
    // Remainders come round in a cycle.
    const bool known = tap > std::ssize(shared.starts) || (tap > 0 && start == shared.starts.front());
    if (!known) shared.starts.push_back(start);
    shared.tap_phase.push_back(tap % std::ssize(shared.starts));
    shared.tap_shift.push_back(tap * axis.dilation / axis.stride);
    separate.starts.push_back(tap * axis.dilation - axis.pad_begin);
    separate.tap_phase.push_back(tap);
    separate.tap_shift.push_back(0);
  }
  // A wide dilation would fill shared phases with values that no tap reads.
  const auto size = [](const Phases& phases) { return 1.0 * phases.length * std::ssize(phases.starts); };
  return size(shared) <= size(separate) ? shared : separate;
}

// Every sum of one offset from each list.
Ints outer_sum(const Ints& outer, const Ints& inner) {
  check_memory(checked_multiply(std::ssize(outer), std::ssize(inner)), sizeof(int64_t));
  Ints sums;
  sums.reserve(outer.size() * inner.size());
  for (const int64_t a : outer) {
    for (const int64_t b : inner) sums.push_back(a + b);
  }
  return sums;
}

}  // namespace

Shape Window::along(int64_t Axis::* field) const {
  Shape shape;
  for (const Axis& axis : axes) shape.push_back(axis.*field);
  return shape;
}

WindowGather::WindowGather(const Window& window) : input_size_(element_count(window.input_shape())) {
  // The plane is [phase of each axis..., position along each axis...].
  const int64_t rank = std::ssize(window.axes);
  std::vector<Phases> phases;
  Shape plane_shape(2 * rank);
  for (int64_t i = 0; i < rank; ++i) {
    phases.push_back(split_into_phases(window.axes[i]));
    plane_shape[i] = std::ssize(phases[i].starts);
    plane_shape[rank + i] = phases[i].length;
  }
  plane_size_ = element_count(plane_shape);
  check_memory(plane_size_, sizeof(double));
  const Ints plane_strides = row_major_strides(plane_shape);
  const Ints input_strides = row_major_strides(window.input_shape());

  runs_ = {{0, 0, 1}};
  for (int64_t i = 0; i < rank; ++i) {
    const Window::Axis& axis = window.axes[i];
    const int64_t phase_stride = plane_strides[i];
    const int64_t position_stride = plane_strides[rank + i];
    const bool last = i == rank - 1;

    Ints taps(axis.kernel);
    for (int64_t t = 0; t < axis.kernel; ++t) {
      taps[t] = phases[i].tap_phase[t] * phase_stride + phases[i].tap_shift[t] * position_stride;
    }
    tap_offsets_ = outer_sum(tap_offsets_, taps);
    if (last) {
      row_length_ = axis.output;
      source_step_ = axis.stride;
    } else {
      Ints rows = count_up(axis.output);
      for (int64_t& row : rows) row *= position_stride;
      row_offsets_ = outer_sum(row_offsets_, rows);
    }

    std::vector<Run> runs;
    for (const Run& outer : runs_) {
      for (int64_t phase = 0; phase < plane_shape[i]; ++phase) {
        const int64_t start = phases[i].starts[phase];
        const int64_t begin = std::max<int64_t>(0, ceil_divide(-start, axis.stride));
        const int64_t end = std::min(phases[i].length, ceil_divide(axis.input - start, axis.stride));
        for (int64_t p = begin; p < end; p = last ? end : p + 1) {
          runs.push_back({outer.source + (start + p * axis.stride) * input_strides[i],
                          outer.target + phase * phase_stride + p * position_stride, end - begin});
        }
      }
    }
    runs_ = std::move(runs);
  }
}

void WindowGather::gather(const Tensor& input, int64_t offset, double padding, double* plane) const {
  vectorized([=, size = plane_size_] { std::fill_n(plane, size, padding); });
  gather_again(input, offset, plane);
}

void WindowGather::gather_again(const Tensor& input, int64_t offset, double* plane) const {
  if (input.storage() == ElementType::kFloat32 || input.storage() == ElementType::kFloat64)
    return copy_plane_runs(input, offset, runs_, source_step_, plane);
  copy_plane_runs(widen<double>(input.part(offset, {input_size_})), 0, runs_, source_step_, plane);
}

Array<double> WindowGather::gather_planes(const Tensor& input, int64_t offset, int64_t count, double padding) const {
  Array<double> planes(Tensor(ElementType::kFloat64, {checked_add(checked_multiply(count, plane_size_), kOverrun)}));
  std::fill_n(planes.end() - kOverrun, kOverrun, 0.0);
  parallel_for(count, plane_size_, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) gather(input, offset + i * input_size_, padding, &planes[i * plane_size_]);
  });
  return planes;
}

}  // namespace assay
