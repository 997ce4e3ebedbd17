#include "reference_ops/convolution/drawn_window.h"

#include <algorithm>

namespace assay {

int64_t draw_spatial_rank(Draft& draft) {
  if (!draft.fitted()) return draft.is(Flavour::kLowRank) ? 1 : draft.pick({2, 2, 1, 3});
  if (draft.fitted()->rank() < 3 || draft.fitted()->size() == 0) Draft::skip();
  return draft.fitted()->rank() - 2;
}

int64_t draw_batch(Draft& draft) {
  if (draft.fitted() && draft.fitted()->rank() > 0) return draft.fitted()->dim(0);
  return draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 2);
}

Window draw_window(Draft& draft, int64_t rank, bool padded, bool dilated) {
  const bool strided = draft.vary();
  dilated = dilated && draft.has_attribute("dilations") && draft.vary();
  Window window;
  for (int64_t i = 0; i < rank; ++i) {
    Window::Axis axis{.kernel = draft.pick({2, 3, 3, 1})};
    axis.stride = strided ? draft.between(1, 3) : 1;
    axis.dilation = dilated ? draft.between(1, 2) : 1;
    const bool is_fitted = draft.fitted() && draft.fitted()->rank() == rank + 2;
    while (is_fitted && axis.kernel > 1 && extent(axis) > draft.fitted()->dim(i + 2)) --axis.kernel;
    axis.pad_begin = padded ? draft.between(0, axis.kernel - 1) : 0;
    axis.pad_end = padded ? draft.between(0, axis.kernel - 1) : 0;
    axis.input = extent(axis) + draft.between(0, 3) + (draft.is(Flavour::kLarge) ? 33 / (rank * rank) : 0);
    if (is_fitted) axis.input = draft.fitted()->dim(i + 2);
    axis.output = (axis.input + axis.pad_begin + axis.pad_end - extent(axis)) / axis.stride + 1;
    window.axes.push_back(axis);
  }
  if (strided) draft.set("strides", window.along(&Window::Axis::stride));
  if (dilated) draft.set("dilations", window.along(&Window::Axis::dilation));
  if (padded) draft.set("pads", joined(window.along(&Window::Axis::pad_begin), window.along(&Window::Axis::pad_end)));
  return window;
}

Window draw_padded_window(Draft& draft, bool dilated) {
  const int64_t rank = draw_spatial_rank(draft);
  const bool automatic = draft.has_attribute("auto_pad") && draft.vary() && draft.random().chance(0.7);
  if (automatic) draft.set("auto_pad", draft.pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  return draw_window(draft, rank, !automatic && !draft.is(Flavour::kPlain), dilated);
}

bool may_round_up(const Draft& draft, const Window& window) {
  // ONNX's shape inference contradicts the text on `ceil_mode` with `auto_pad`, and until version 22 keeps a window
  // that starts in the end padding.
  const auto starts_in_padding = [](const Window::Axis& axis) {
    return axis.output * axis.stride >= axis.input + axis.pad_begin;
  };
  return !draft.attributes().contains("auto_pad") &&
         (draft.version() >= 22 || std::ranges::none_of(window.axes, starts_in_padding));
}

}  // namespace assay
