#pragma once

#include "reference_ops/base/tensor.h"

namespace assay {

// A window sliding over the spatial axes of a plane: along each axis, tap `t` of output position `p` reads the input
// at `p * stride + t * dilation - pad_begin`.
struct Window {
  struct Axis {
    int64_t input, kernel, stride, dilation, pad_begin, pad_end, output;
  };
  std::vector<Axis> axes;

  Shape input_shape() const { return along(&Axis::input); }
  Shape kernel_shape() const { return along(&Axis::kernel); }
  Shape output_shape() const { return along(&Axis::output); }
  Shape along(int64_t Axis::* field) const;
};

// The window gather. It rearranges a plane, padding included, so that the input to tap `t` at output position `p` is
// `plane[tap_offsets()[t] + position_offset(p)]`, and positions along a row are consecutive whatever the stride.
// Convolution and pooling of any rank then need neither bounds checks nor strided loads.
class WindowGather {
 public:
  // Values along the last axis that come from the input, and not from padding.
  struct Run {
    int64_t source, target, length;
  };

  explicit WindowGather(const Window& window);

  // Values that loops may read, but not use, past the end of the last plane.
  static constexpr int64_t kOverrun = 64;

  int64_t plane_size() const { return plane_size_; }
  int64_t input_size() const { return input_size_; }
  int64_t output_size() const { return std::ssize(row_offsets_) * row_length_; }
  // In row-major order of the kernel.
  const Ints& tap_offsets() const { return tap_offsets_; }
  // Output positions come in rows, along the last axis.
  int64_t row_length() const { return row_length_; }
  const Ints& row_offsets() const { return row_offsets_; }
  int64_t position_offset(int64_t position) const {
    return row_offsets_[position / row_length_] + position % row_length_;
  }

  // Widens the plane that starts at element `offset` of `input`, and writes `plane_size()` values.
  void gather(const Tensor& input, int64_t offset, double padding, double* plane) const;
  // The same into a plane that holds the padding already, as after an earlier gather.
  void gather_again(const Tensor& input, int64_t offset, double* plane) const;
  // The same for `count` consecutive planes, on several threads, into new memory with the overrun.
  Array<double> gather_planes(const Tensor& input, int64_t offset, int64_t count, double padding) const;

 private:
  int64_t input_size_ = 1;
  int64_t plane_size_ = 1;
  int64_t row_length_ = 1;
  int64_t source_step_ = 1;
  Ints tap_offsets_ = {0};
  Ints row_offsets_ = {0};
  std::vector<Run> runs_;
};

}  // namespace assay
