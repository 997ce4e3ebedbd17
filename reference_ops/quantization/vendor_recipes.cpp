#include <algorithm>

#include "reference_ops/convolution/channels_last.h"
#include "reference_ops/convolution/drawn_window.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/quantization/drawn_codes.h"

namespace assay {
namespace {

// The scale and zero point of an operand or a result.
void parameters(Draft& draft, int scale_input, double about, bool needs_zero_point = true) {
  draw_scale(draft, scale_input, {}, about);
  const bool is_omitted = !needs_zero_point && draft.is(Flavour::kVaried) && draft.random().chance(0.25);
  if (!is_omitted) draw_zero_point(draft, scale_input + 1, {});
}

void operand(Draft& draft, int first, const Shape& shape, bool needs_zero_point = true) {
  draw_codes(draft, first, shape);
  parameters(draft, first + 1, 0.03, needs_zero_point);
}

void binary(Draft& draft) {
  const Shape shape = draft.shape();
  operand(draft, 0, draft.broadcastable(shape), false);
  operand(draft, 3, draft.broadcastable(shape), false);
  parameters(draft, 6, draft.op() == "QLinearMul" ? 0.2 : 0.08, false);
}

void unary(Draft& draft) {
  operand(draft, 0, draft.shape(), false);
  parameters(draft, 3, draft.op() == "QLinearSigmoid" ? 0.006 : 0.04, false);
  if (draft.vary()) draft.set("alpha", draft.pick({0.3, 2.0, -0.5}));
}

// Quantizers give probabilities the whole range of the codes.
void softmax(Draft& draft) {
  const Shape shape = draft.shape(1, 4);
  operand(draft, 0, shape, false);
  draft.set("opset", draft.pick({13, 11, 12, 21}));
  if (draft.vary()) draft.set("axis", draft.between(-std::ssize(shape), std::ssize(shape) - 1));
  draft.parameter(3, make_scalar(ElementType::kFloat64, 1 / draft.pick({256.0, 256.0, 128.0, 255.0})));
  draft.parameter(4, make_scalar(ElementType::kInt64, lowest_integer(draft.type(4))));
}

void pool(Draft& draft) {
  const bool is_global = !draft.has_attribute("kernel_shape");
  const Window window = draw_padded_window(draft, false);
  operand(draft, 0, joined({draw_batch(draft), draft.size()}, window.input_shape()), is_global);
  parameters(draft, 3, 0.04, is_global);
  draft.set("kernel_shape", window.kernel_shape());
  if (may_round_up(draft, window) && draft.vary()) draft.set("ceil_mode", 1);
  if (draft.vary()) draft.set("count_include_pad", 1);
  if (!draft.vary()) return;
  draft.set("channels_last", 1);
  draft.input(0, to_channels_last(draft.inputs()[0].value.tensor()));
}

void concat(Draft& draft) {
  Shape shape = draft.shape(1, 4);
  const int64_t axis = draft.between(0, std::ssize(shape) - 1);
  draft.set("axis", axis - (draft.vary() ? std::ssize(shape) : 0));
  parameters(draft, 0, 0.04);
  const ElementType type = draft.type(1);
  for (int first = 2, end = first + 3 * static_cast<int>(draft.pick({2, 1, 3})); first < end; first += 3) {
    draft.input(first, draft.values(type, shape, -255, 255));
    // Most operands are already quantized as the result is.
    const bool is_copied = draft.vary();
    draft.input(first + 1, is_copied ? draft.inputs()[0].value : draft.ordinary(ElementType::kFloat32, {}, 0.01, 0.05));
    draft.input(first + 2, is_copied ? draft.inputs()[1].value : draft.ordinary(type, {}, -100, 100));
    shape[axis] = draft.size();
  }
}

void where(Draft& draft) {
  const Shape shape = draft.shape();
  draft.fill(0, draft.broadcastable(shape), 0, 1);
  operand(draft, 1, draft.broadcastable(shape));
  operand(draft, 4, draft.broadcastable(shape));
  parameters(draft, 7, 0.04);
}

void q_gemm(Draft& draft) {
  Shape size = {draft.size(), draft.size() + 4, draft.size()};
  if (draft.is(Flavour::kEmpty)) size[draft.between(0, 2)] = 0;
  for (const int side : {0, 1}) {
    const bool transposed = draft.vary();
    if (transposed) draft.set(side == 0 ? "transA" : "transB", 1);
    operand(draft, 3 * side, transposed ? Shape{size[side + 1], size[side]} : Shape{size[side], size[side + 1]});
  }
  if (draft.vary()) {
    draw_scale(draft, 4, {size[2]}, 0.03);
    draw_zero_point(draft, 5, {size[2]});
  }
  if (draft.vary()) draft.set("alpha", draft.pick({0.5, -1.25}));
  if (draft.vary()) {
    const Shape bias = draft.broadcastable({size[0], size[2]});
    draft.input(6, draft.ordinary(draft.type(6), bias, -9999, 9999));
  }
  if (draft.pick({false, true})) return;
  draw_scale(draft, 7, {}, 0.1 * size[1] + 0.1);
  draft.input(8, draft.ordinary(draft.type(0), {}, -100, 100));
}

// MatMulIntegerToFloat has A's scale before B's, and its zero point before B's too.
void product_to_float(Draft& draft) {
  const bool is_dynamic = is_floating(draft.type(0));
  const Shape a = draft.shape(1, 4);
  const int64_t columns = draft.size() + 1;
  const Shape per_column = draft.vary() ? Shape{columns} : Shape{};
  const bool is_batched = a.size() > 2 && per_column.empty() && draft.vary();
  if (is_dynamic) {
    const double low = draft.pick({-4.0, 1.0, -9.0});
    draft.fill(0, a, low, low + 8);
  } else {
    draw_codes(draft, 0, a);
    draw_scale(draft, 2, {}, 0.03);
    if (draft.vary()) draw_zero_point(draft, 4, {});
  }
  draft.parameter(
      1, draft.ordinary(draft.type(1),
                        joined(is_batched ? Shape(a.begin(), a.end() - 2) : Shape{}, {a.back(), columns}), -255, 255));
  draw_scale(draft, is_dynamic ? 2 : 3, per_column, 0.03);
  if (draft.vary()) draw_zero_point(draft, is_dynamic ? 3 : 5, per_column);
  const int bias = is_dynamic ? 4 : 6;
  if (draft.vary()) draft.parameter(bias, draft.ordinary(draft.type(bias), {columns}));
}

const Recipes kVendor([](Recipes& recipes) {
  recipes.add({"com.microsoft.QLinearAdd", "com.microsoft.QLinearMul"}, binary);
  recipes.add({"com.microsoft.QLinearLeakyRelu", "com.microsoft.QLinearSigmoid"}, unary);
  recipes.add({"com.microsoft.QLinearSoftmax"}, softmax);
  recipes.add({"com.microsoft.QLinearAveragePool", "com.microsoft.QLinearGlobalAveragePool"}, pool);
  recipes.add({"com.microsoft.QLinearConcat"}, concat);
  recipes.add({"com.microsoft.QLinearWhere"}, where);
  recipes.add({"com.microsoft.QGemm"}, q_gemm);
  recipes.add({"com.microsoft.MatMulIntegerToFloat", "com.microsoft.DynamicQuantizeMatMul"}, product_to_float);
});

}  // namespace
}  // namespace assay
