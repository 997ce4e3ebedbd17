#include <algorithm>

#include "conformance/generation/draft.h"
#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

int64_t spatial_rank(Draft& draft) { return draft.is(Flavour::kLowRank) ? 1 : draft.pick({2, 2, 1, 3}); }
int64_t batch(Draft& draft) { return draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 2); }

// Sets strides, and dilations and pads if asked. Every window meets the input.
Window draw_window(Draft& draft, int64_t rank, bool padded, bool dilated) {
  const bool strided = draft.vary();
  dilated = dilated && draft.has_attribute("dilations") && draft.vary();
  Window window;
  for (int64_t i = 0; i < rank; ++i) {
    Window::Axis axis{.kernel = draft.pick({2, 3, 3, 1})};
    axis.stride = strided ? draft.between(1, 3) : 1;
    axis.dilation = dilated ? draft.between(1, 2) : 1;
    axis.pad_begin = padded ? draft.between(0, axis.kernel - 1) : 0;
    axis.pad_end = padded ? draft.between(0, axis.kernel - 1) : 0;
    axis.input = extent(axis) + draft.between(0, 3) + (draft.is(Flavour::kLarge) ? 33 / (rank * rank) : 0);
    axis.output = (axis.input + axis.pad_begin + axis.pad_end - extent(axis)) / axis.stride + 1;
    window.axes.push_back(axis);
  }
  if (strided) draft.set("strides", window.along(&Window::Axis::stride));
  if (dilated) draft.set("dilations", window.along(&Window::Axis::dilation));
  if (padded) draft.set("pads", joined(window.along(&Window::Axis::pad_begin), window.along(&Window::Axis::pad_end)));
  return window;
}

// The same, with automatic padding at times, which leaves the output's size to the operator.
Window draw_padded_window(Draft& draft) {
  const int64_t rank = spatial_rank(draft);
  const bool automatic = draft.has_attribute("auto_pad") && draft.vary() && draft.random().chance(0.7);
  if (automatic) draft.set("auto_pad", draft.pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  return draw_window(draft, rank, !automatic && !draft.is(Flavour::kPlain), true);
}

struct Channels {
  explicit Channels(Draft& draft) : groups(draft.pick({1, 1, 2, 3})), inputs(draft.size()), maps(draft.between(1, 5)) {
    if (groups > 1) draft.set("group", groups);
  }

  int64_t groups, inputs, maps;  // the last two in each group
};

void conv(Draft& draft) {
  const Window window = draw_padded_window(draft);
  const Channels channels(draft);
  const int64_t images = batch(draft);
  draft.fill(0, joined({images, channels.groups * channels.inputs}, window.input_shape()));
  draft.input(1,
              draft.ordinary(draft.type(1),
                             joined({channels.groups * channels.maps, channels.inputs}, window.kernel_shape()), -1, 1));
  if (draft.vary()) draft.set("kernel_shape", window.kernel_shape());
  const bool deforms = draft.op() == "DeformConv";
  if (draft.vary()) draft.fill(deforms ? 3 : 2, {channels.groups * channels.maps});
  if (!deforms) return;

  const int64_t offset_groups = draft.pick<int64_t>({1, channels.groups, channels.inputs});
  if (offset_groups > 1) draft.set("offset_group", offset_groups);
  const int64_t taps = offset_groups * element_count(window.kernel_shape());
  draft.input(
      2, draft.ordinary(draft.type(2), joined({images, taps * std::ssize(window.axes)}, window.output_shape()), -2, 2));
  if (draft.vary()) draft.fill(4, joined({images, taps}, window.output_shape()), 0, 1);
}

void conv_transpose(Draft& draft) {
  const Window window = draw_padded_window(draft);
  const Channels channels(draft);
  // Where SAME padding meets either of these, ONNX's shape inference contradicts the text.
  const bool is_automatic = draft.attributes().contains("auto_pad");
  const auto leaves_gaps = [](const Window::Axis& axis) { return axis.stride > extent(axis); };
  if (is_automatic && std::ranges::any_of(window.axes, leaves_gaps)) Draft::skip();
  const bool extends = !is_automatic && draft.vary();
  Ints extra;
  Ints lengths;
  for (const Window::Axis& axis : window.axes) {
    extra.push_back(extends ? draft.between(0, axis.stride - 1) : 0);
    lengths.push_back((axis.output - 1) * axis.stride + extent(axis) + extra.back() -
                      draft.between(0, axis.kernel - 1));
  }
  if (extends) draft.set("output_padding", extra);
  if (draft.vary() && draft.vary()) draft.set("output_shape", lengths);
  if (draft.vary()) draft.set("kernel_shape", window.kernel_shape());
  draft.fill(0, joined({batch(draft), channels.groups * channels.inputs}, window.output_shape()));
  draft.input(1,
              draft.ordinary(draft.type(1),
                             joined({channels.groups * channels.inputs, channels.maps}, window.kernel_shape()), -1, 1));
  if (draft.vary()) draft.fill(2, {channels.groups * channels.maps});
}

void col2im(Draft& draft) {
  const int64_t rank = draft.is(Flavour::kLowRank) ? 2 : draft.pick({2, 2, 3});
  const bool adds = draft.type(0) != ElementType::kString;
  Window window = draw_window(draft, rank, adds && draft.vary(), adds);
  if (!adds) {
    for (Window::Axis& axis : window.axes) axis.output = axis.input / axis.kernel;
    draft.set("strides", window.kernel_shape());
  }
  const int64_t images = batch(draft);
  draft.fill(0, {images, draft.size() * element_count(window.kernel_shape()), element_count(window.output_shape())});
  draft.set("image_shape", window.input_shape());
  draft.set("block_shape", window.kernel_shape());
}

void causal_conv(Draft& draft) {
  const Shape shape = {batch(draft), draft.size(), draft.size()};
  const int64_t taps = draft.pick({3, 4, 2, 1});
  draft.fill(0, shape);
  draft.fill(1, {shape[1], 1, taps}, -1, 1);
  if (draft.vary()) draft.fill(2, {shape[1]});
  if (draft.vary()) draft.fill(3, {shape[0], shape[1], taps - 1});
  if (draft.vary()) draft.set("activation", draft.pick({"none", "silu", "swish"}));
}

void draw_p(Draft& draft) {
  if (!draft.has_attribute("p") || !draft.vary()) return;
  draft.set("p", draft.version() == 1 ? Attribute(draft.pick({1.0, 1.5, 3.0})) : Attribute(draft.between(1, 4)));
}

void pool(Draft& draft) {
  const Window window = draw_padded_window(draft);
  draft.fill(0, joined({batch(draft), draft.size()}, window.input_shape()), -100, 100);
  draft.set("kernel_shape", window.kernel_shape());
  // ONNX's shape inference contradicts the text on `ceil_mode` with `auto_pad`, and until version 22 keeps a window
  // that starts in the end padding.
  const auto starts_in_padding = [](const Window::Axis& axis) {
    return axis.output * axis.stride >= axis.input + axis.pad_begin;
  };
  const bool may_round_up = !draft.attributes().contains("auto_pad") &&
                            (draft.version() >= 22 || std::ranges::none_of(window.axes, starts_in_padding));
  if (may_round_up && draft.vary()) draft.set("ceil_mode", 1);
  for (const char* flag : {"count_include_pad", "storage_order"}) {
    if (draft.vary()) draft.set(flag, 1);
  }
  draw_p(draft);
  if (draft.vary()) draft.outputs(draft.max_outputs());
}

void global_pool(Draft& draft) {
  Shape shape = draft.shape(3, 5);
  if (draft.is(Flavour::kEmpty)) std::swap(shape[0], *std::ranges::min_element(shape));
  draft.fill(0, shape);
  draw_p(draft);
}

// Each index lies in its own window, and windows do not overlap.
void max_unpool(Draft& draft) {
  const int64_t rank = spatial_rank(draft);
  Shape pooled = {batch(draft), draft.size()};
  Shape full = pooled;
  Ints kernel;
  Ints pads(2 * rank);
  const bool sized = draft.vary();
  const bool padded = !sized && draft.vary();
  for (int64_t i = 0; i < rank; ++i) {
    kernel.push_back(draft.between(2, 3));
    pooled.push_back(draft.between(2, 4));
    pads[i] = padded ? draft.between(0, 1) : 0;
    full.push_back(pooled.back() * kernel.back() - pads[i] + (sized ? draft.between(0, 1) : 0));
  }
  Ints indices;
  const Ints strides = row_major_strides(full);
  for_each_index(pooled, [&](Ints at, int64_t) {
    for (int64_t i = 0; i < rank; ++i) {
      at[2 + i] = std::max<int64_t>(0, at[2 + i] * kernel[i] + draft.between(0, kernel[i] - 1) - pads[i]);
    }
    indices.push_back(offset_of(at, strides));
  });
  draft.fill(0, pooled);
  draft.input(1, make_vector(indices).reshaped(pooled));
  draft.set("kernel_shape", kernel);
  draft.set("strides", kernel);
  if (padded) draft.set("pads", pads);
  if (sized) draft.set("output_shape", full);
}

const Recipes kWindows([](Recipes& recipes) {
  recipes.add({"Conv", "DeformConv"}, conv);
  recipes.add({"ConvTranspose"}, conv_transpose);
  recipes.add({"Col2Im"}, col2im);
  recipes.add({"CausalConvWithState"}, causal_conv);
  recipes.add({"MaxPool", "AveragePool", "LpPool"}, pool);
  recipes.add({"GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"}, global_pool);
  recipes.add({"MaxUnpool"}, max_unpool);
});

}  // namespace
}  // namespace assay
