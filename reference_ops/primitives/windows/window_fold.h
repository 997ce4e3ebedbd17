#pragma once

#include "reference_ops/primitives/windows/window.h"

namespace assay {

// The taps of one window that fall on the input, along one axis: `count` positions from `first`, a dilation apart.
struct TapRange {
  int64_t first;
  int64_t count;
};

TapRange taps_on_input(const Window::Axis& axis, int64_t position);

// Folds each window of a plane into one value, leaving padding out. It goes an axis at a time, from the first, and
// along each in ascending order, so the work grows with the kernel's sides and not with its volume.
class WindowFold {
 public:
  explicit WindowFold(const Window& window);

  void sum(std::span<const double> plane, std::span<double> out) const;
  // As `maximum` of a lane: NaN wins, +0 is greater than -0, and a window with no values gives -infinity.
  void maximum(std::span<const double> plane, std::span<double> out) const;

  // Whether some window holds nothing but padding.
  bool has_empty_window() const;
  // Replaces `offsets` by where the values of one window lie in the plane, in row-major order.
  void cells(int64_t position, Ints& offsets) const;

 private:
  struct Pass {
    Window::Axis axis;
    int64_t outer, inner;  // the size of the axes before it, already folded, and of those after it
    int64_t position_stride;
    std::vector<TapRange> taps;
    int64_t whole_begin, whole_end;  // the windows that touch no padding
  };

  template <class Fold>
  void fold(const double* plane, double* out) const;
  template <class Fold>
  static void fold_line(const Pass& pass, const double* in, double* out);

  std::vector<Pass> passes_;
};

}  // namespace assay
