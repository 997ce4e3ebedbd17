#include "reference_ops/convolution/window_attributes.h"

#include <algorithm>

namespace assay {

AutoPad read_auto_pad(const Node& node) {
  if (node.string_or("auto_pad", "").empty()) return AutoPad::kNotSet;
  return node.choice<AutoPad>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

Shape spatial_shape(const Tensor& tensor) {
  require(tensor.rank() >= 3, "shape ", tensor.shape(), " has no spatial axis");
  return {tensor.shape().begin() + 2, tensor.shape().end()};
}

Ints read_per_axis(const Node& node, std::string_view name, int64_t count, int64_t least, int64_t fallback) {
  Ints values = node.integers_or(name, {});
  if (values.empty()) values.assign(count, fallback);
  require(std::ssize(values) == count, "attribute '", name, "' is ", values, ", but needs ", count, " values");
  for (const int64_t value : values)
    require(value >= least, "attribute '", name, "' is ", values, ", but each must be at least ", least);
  return values;
}

int64_t extent(const Window::Axis& axis) { return checked_add(checked_multiply(axis.kernel - 1, axis.dilation), 1); }

Window read_window_steps(const Node& node, const Shape& input, const Shape& kernel) {
  const int64_t rank = std::ssize(input);
  require(kernel.size() == input.size(), "a kernel of shape ", kernel, " does not fit spatial shape ", input);
  const Ints strides = read_per_axis(node, "strides", rank, 1, 1);
  const Ints dilations = read_per_axis(node, "dilations", rank, 1, 1);
  const Ints pads = read_per_axis(node, "pads", 2 * rank, 0, 0);
  Window window;
  for (int64_t i = 0; i < rank; ++i) {
    require(kernel[i] > 0, "the kernel's shape ", kernel, " must be positive");
    window.axes.push_back({input[i], kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return window;
}

void pad_automatically(const Node& node, Window::Axis& axis, int64_t begin, int64_t total) {
  if (axis.pad_begin != 0 || axis.pad_end != 0) {
    require(axis.pad_begin == begin && axis.pad_end == total - begin,
            "attributes 'pads' and 'auto_pad' contradict each other");
    node.deviation("attributes 'pads' and 'auto_pad' should not both be given, although they agree");
  }
  axis.pad_begin = begin;
  axis.pad_end = total - begin;
}

namespace {

// How much of the input's end the last window does not reach.
int64_t unreached(const Window::Axis& axis) {
  return axis.output > 0 ? axis.input + axis.pad_begin - (axis.output - 1) * axis.stride - extent(axis) : 0;
}

// Under SAME, a long stride would make the padding negative. Some runtimes then skip about half of the surplus at the
// start, and each rounds that half in its own way.
void place_sparse_windows(const Node& node, Window& window) {
  if (std::ranges::none_of(window.axes, [](const Window::Axis& axis) { return unreached(axis) > 1; })) return;
  const int reading =
      node.reading(5, "a stride is so large that SAME padding would be negative, so no padding is used");
  for (Window::Axis& axis : window.axes) {
    const int64_t surplus = unreached(axis);
    if (reading > 0 && surplus > 0) axis.pad_begin = -std::max<int64_t>((surplus + 2 - reading) / 2, 0);
  }
}

bool drops_window_in_end_padding(const Node& node) {
  const bool text_says_so = node.version() >= 22 && node.spec().op != "LpPool";
  return text_says_so || node.reading(2, "a window that would start in the end padding is dropped") == 0;
}

}  // namespace

Window read_window(const Node& node, const Shape& input, const Shape& kernel) {
  Window window = read_window_steps(node, input, kernel);
  const AutoPad auto_pad = read_auto_pad(node);
  for (Window::Axis& axis : window.axes) {
    if (auto_pad != AutoPad::kNotSet) {
      const int64_t last_start = (ceil_divide(axis.input, axis.stride) - 1) * axis.stride;
      const int64_t needed = auto_pad == AutoPad::kValid ? 0 : checked_add(last_start - axis.input, extent(axis));
      const int64_t total = std::max<int64_t>(0, needed);
      pad_automatically(node, axis, auto_pad == AutoPad::kSameLower ? total - total / 2 : total / 2, total);
    }
    const int64_t padded = checked_add(axis.input, checked_add(axis.pad_begin, axis.pad_end));
    const int64_t slack = padded - extent(axis);
    const bool rounds_up = node.flag("ceil_mode") && auto_pad == AutoPad::kNotSet;
    axis.output = (rounds_up ? ceil_divide(slack, axis.stride) : floor_divide(slack, axis.stride)) + 1;
    if (rounds_up && checked_multiply(axis.output - 1, axis.stride) >= axis.input + axis.pad_begin &&
        drops_window_in_end_padding(node))
      --axis.output;
    require(axis.output >= 0, "a window of extent ", extent(axis), " does not fit a padded input of ", padded);
  }
  if (auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower) place_sparse_windows(node, window);
  return window;
}

}  // namespace assay
