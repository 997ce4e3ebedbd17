#include <algorithm>

#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/convolution/drawn_window.h"

namespace assay {
namespace {

struct Channels {
  explicit Channels(Draft& draft) : groups(draft.pick({1, 1, 2, 3})), inputs(draft.size()), maps(draft.between(1, 5)) {
    if (draft.fitted()) {
      const int64_t channels = draft.fitted()->dim(1);
      if (channels % groups != 0) groups = draft.vary() ? channels : 1;
      inputs = channels / groups;
    }
    if (groups > 1) draft.set("group", groups);
  }

  int64_t groups, inputs, maps;  // the last two in each group
};

void conv(Draft& draft) {
  const Window window = draw_padded_window(draft);
  const Channels channels(draft);
  const int64_t images = draw_batch(draft);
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

// Most cases have an activation that onnxruntime's CPU provider runs.
void fused_conv(Draft& draft) {
  conv(draft);
  const std::string name =
      draft.is(Flavour::kVaried) && draft.vary()
          ? draft.pick({"Silu", "HardSwish", "QuickGelu", "Elu", "Softplus", "Gelu", "FastGelu", "Erf"})
          : draft.pick({"Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid", ""});
  if (!name.empty()) draft.set("activation", name);
  if (name == "LeakyRelu" || name == "QuickGelu" || name == "Elu") draft.set("activation_params", std::vector{0.25});
  if (name == "Clip") draft.set("activation_params", std::vector{draft.pick({0.0, -1.5}), 6.0});
  if (name == "HardSigmoid") draft.set("activation_params", std::vector{0.125, 0.5});
  if (!draft.vary()) return;
  const NodeSpec spec{
      .op = "Conv", .version = 22, .attributes = {draft.attributes().begin(), draft.attributes().end()}};
  const LoneNode plain(spec, {draft.inputs()[0].value, draft.inputs()[1].value}, {true});
  draft.fill(3, plain.output(0).tensor().shape());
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
  draft.fill(0, joined({draw_batch(draft), channels.groups * channels.inputs}, window.output_shape()));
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
  const int64_t images = draw_batch(draft);
  draft.fill(0, {images, draft.size() * element_count(window.kernel_shape()), element_count(window.output_shape())});
  draft.set("image_shape", window.input_shape());
  draft.set("block_shape", window.kernel_shape());
}

void causal_conv(Draft& draft) {
  const Shape shape = {draw_batch(draft), draft.size(), draft.size()};
  const int64_t taps = draft.pick({3, 4, 2, 1});
  const int64_t dilation = draft.has_attribute("dilation") && draft.vary() ? draft.between(2, 4) : 1;
  if (dilation > 1) draft.set("dilation", dilation);
  draft.fill(0, shape);
  draft.fill(1, {shape[1], 1, taps}, -1, 1);
  if (draft.vary()) draft.fill(2, {shape[1]});
  if (draft.vary()) draft.fill(3, {shape[0], shape[1], (taps - 1) * dilation});
  if (draft.vary()) draft.set("activation", draft.pick({"none", "silu", "swish"}));
}

const Recipes kConvolutionRecipes([](Recipes& recipes) {
  recipes.add({"Conv", "DeformConv"}, conv);
  recipes.add({"com.microsoft.FusedConv"}, fused_conv);
  recipes.add({"ConvTranspose"}, conv_transpose);
  recipes.add({"Col2Im"}, col2im);
  recipes.add({"CausalConvWithState"}, causal_conv);
});

}  // namespace
}  // namespace assay
