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

Window read_window(const Node& node, const Shape& input, const Shape& kernel) {
  const int64_t rank = std::ssize(input);
  require(kernel.size() == input.size(), "a kernel of shape ", kernel, " does not fit spatial shape ", input);
  const Ints strides = read_per_axis(node, "strides", rank, 1, 1);
  const Ints dilations = read_per_axis(node, "dilations", rank, 1, 1);
  const Ints pads = read_per_axis(node, "pads", 2 * rank, 0, 0);
  const AutoPad auto_pad = read_auto_pad(node);

  Window window;
  for (int64_t i = 0; i < rank; ++i) {
    require(kernel[i] > 0, "the kernel's shape ", kernel, " must be positive");
    Window::Axis axis{input[i], kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]};
    const int64_t extent = checked_add(checked_multiply(axis.kernel - 1, axis.dilation), 1);
    if (auto_pad != AutoPad::kNotSet) {
      const int64_t last_start = (ceil_divide(axis.input, axis.stride) - 1) * axis.stride;
      const int64_t total =
          auto_pad == AutoPad::kValid ? 0 : std::max<int64_t>(0, checked_add(last_start, extent) - axis.input);
      axis.pad_begin = auto_pad == AutoPad::kSameLower ? total - total / 2 : total / 2;
      axis.pad_end = total - axis.pad_begin;
      const bool agree = axis.pad_begin == pads[i] && axis.pad_end == pads[rank + i];
      require(agree || (pads[i] == 0 && pads[rank + i] == 0), "attributes 'pads' and 'auto_pad' contradict each other");
      if (pads[i] != 0 || pads[rank + i] != 0) node.deviation("attribute 'pads' repeats what 'auto_pad' says");
    }
    const int64_t slack = checked_add(axis.input, checked_add(axis.pad_begin, axis.pad_end)) - extent;
    if (node.flag("ceil_mode") && auto_pad == AutoPad::kNotSet) {
      axis.output = ceil_divide(slack, axis.stride) + 1;
      // A window that would start in the end padding is dropped.
      if (checked_multiply(axis.output - 1, axis.stride) >= axis.input + axis.pad_begin) {
        --axis.output;
        const bool text_says_so = node.version() >= 22 && node.spec().op != "LpPool";
        if (!text_says_so) node.unspecified("a window that would start in the end padding is dropped");
      }
    } else {
      axis.output = floor_divide(slack, axis.stride) + 1;
    }
    require(axis.output >= 0, "a window of extent ", extent, " does not fit a padded input of ", slack + extent);
    window.axes.push_back(axis);
  }
  return window;
}

}  // namespace assay
