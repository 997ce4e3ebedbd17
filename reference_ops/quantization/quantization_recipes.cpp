#include "reference_ops/convolution/channels_last.h"
#include "reference_ops/quantization/drawn_codes.h"

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// The shape of a scale: per tensor, per axis or per block.
Shape granularity(Draft& draft, Shape shape) {
  if (!draft.has_attribute("axis") || shape.empty() || !draft.vary()) return {};
  const int64_t given = draft.axis(std::ssize(shape));
  const int64_t axis = normalize_axis(given, std::ssize(shape));
  draft.set("axis", given);
  if (!draft.has_attribute("block_size") || !draft.vary()) return shape.size() > 1 ? Shape{shape[axis]} : Shape{};
  const int64_t block = draft.between(2, 4);
  draft.set("block_size", block);
  shape[axis] = ceil_divide(shape[axis], block);
  return shape;
}

void quantize_linear(Draft& draft) {
  const Shape shape = draft.shape(), parameters = granularity(draft, shape);
  const double reach = is_integer(draft.type(0)) ? 40 : 4;
  draft.fill(0, shape, -reach, reach);
  draw_scale(draft, 1, parameters, draft.pick({0.04, 1.0}));
  // A power of two makes exact ties.
  if (parameters.empty() && draft.vary()) draft.parameter(1, make_scalar(ElementType::kFloat64, reach > 4 ? 2 : 0.125));
  if (draft.pick({false, true, true})) {
    draw_zero_point(draft, 2, parameters);
  } else if (draft.vary()) {
    draft.set("output_dtype", static_cast<int>(draft.output_type()));
  }
  if (is_floating(draft.output_type()) && draft.vary()) draft.set("saturate", 0);
  if (draft.pick({false, false, false, true}))
    draft.set("precision", static_cast<int>(draft.pick({ElementType::kFloat32, ElementType::kFloat16})));
}

void dequantize_linear(Draft& draft) {
  const Shape shape = draft.shape(), parameters = granularity(draft, shape);
  draw_codes(draft, 0, shape);
  draw_scale(draft, 1, parameters, 0.04);
  if (draft.vary()) draw_zero_point(draft, 2, parameters);
  if (draft.type(1) == ElementType::kFloat8E8M0 || draft.vary()) {
    draft.set("output_dtype", static_cast<int>(draft.output_type()));
  }
}

void dynamic_quantize_linear(Draft& draft) {
  const double low = draft.pick({-4.0, 1.0, -9.0});
  draft.fill(0, draft.shape(), low, low + 8);
}

// One operand of a product: its shape, and that of its scale and zero point.
struct Operand {
  Shape shape;
  Shape parameters;
};

// Fills in the inputs of either form: codes and zero points alone, or with scales and a quantized result.
void product(Draft& draft, const Operand& left, const Operand& right) {
  if (!draft.has_input("y_scale")) {
    draw_codes(draft, 0, left.shape);
    draw_codes(draft, 1, right.shape);
    if (draft.vary()) draw_zero_point(draft, 2, left.parameters);
    if (draft.vary()) draw_zero_point(draft, 3, right.parameters);
    return;
  }
  for (const auto& [first, operand] : {std::pair(0, left), std::pair(3, right)}) {
    draw_codes(draft, first, operand.shape);
    draw_scale(draft, first + 1, operand.parameters, is_integer(draft.type(first)) ? 0.02 : 0.5);
    draw_zero_point(draft, first + 2, operand.parameters);
  }
  draw_scale(draft, 6, {}, 0.2);
  draw_zero_point(draft, 7, {});
}

void mat_mul(Draft& draft) {
  Operand a{draft.shape(1, 4)};
  Operand b{{a.shape.back()}};
  if (!draft.is(Flavour::kLowRank)) b.shape.push_back(draft.size());
  if (a.shape.size() > 2 && draft.vary()) b.shape = joined({a.shape.begin(), a.shape.end() - 2}, b.shape);
  if (a.shape.size() > 1 && draft.pick({false, false, false, true})) {
    a.parameters = a.shape.size() == 2 ? Shape{a.shape[0]} : a.shape;
    if (a.shape.size() > 2) a.parameters.back() = 1;
  }
  if (b.shape.size() > 1 && draft.vary()) {
    b.parameters = b.shape.size() == 2 ? Shape{b.shape[1]} : b.shape;
    if (b.shape.size() > 2) b.parameters.end()[-2] = 1;
  }
  product(draft, a, b);
}

void conv(Draft& draft) {
  const int64_t rank = draft.is(Flavour::kLowRank) ? 1 : draft.pick({2, 1, 2, 3});
  const int64_t groups = draft.pick({1, 1, 2, 3});
  const int64_t channels = draft.size();
  const int64_t maps = groups * draft.size();
  Operand x{{draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 2), groups * channels}}, w{{maps, channels}};
  Ints strides, dilations, pads;
  for (int64_t axis = 0; axis < rank; ++axis) {
    x.shape.push_back(draft.between(5, 8));
    w.shape.push_back(draft.between(1, 3));
    strides.push_back(draft.between(1, 2));
    dilations.push_back(draft.between(1, 2));
    for (int end = 0; end < 2; ++end) pads.push_back(draft.between(0, 2));
  }
  if (groups > 1) draft.set("group", groups);
  if (draft.vary()) draft.set("strides", strides);
  if (draft.vary()) draft.set("kernel_shape", Ints(w.shape.begin() + 2, w.shape.end()));
  if (draft.vary()) draft.set("dilations", dilations);
  if (draft.vary()) {
    draft.set("pads", pads);
  } else if (draft.vary()) {
    draft.set("auto_pad", draft.pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  }
  if (draft.vary()) w.parameters = {maps};
  product(draft, x, w);
  if (draft.has_input("B") && draft.vary()) draft.fill(8, {maps}, -9999, 9999);
  if (!draft.has_attribute("channels_last")) return;
  // onnxruntime's own operator, whose kernels give the type that they take.
  if (!draft.is(Flavour::kVaried)) draft.input(7, draft.ordinary(draft.type(0), {}, -100, 100));
  if (!draft.vary()) return;
  draft.set("channels_last", 1);
  draft.input(0, to_channels_last(draft.inputs()[0].value.tensor()));
}

const Recipes kQuantization([](Recipes& recipes) {
  recipes.add({"QuantizeLinear", "com.microsoft.QuantizeLinear"}, quantize_linear);
  recipes.add({"DequantizeLinear", "com.microsoft.DequantizeLinear"}, dequantize_linear);
  recipes.add({"DynamicQuantizeLinear"}, dynamic_quantize_linear);
  recipes.add({"MatMulInteger", "QLinearMatMul"}, mat_mul);
  recipes.add({"ConvInteger", "QLinearConv", "com.microsoft.QLinearConv"}, conv);
});

}  // namespace
}  // namespace assay
