#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

using enum ElementType;

// Sets the tokens, their routing and the activation, and gives the shape [experts, outputs, inputs] of each projection.
std::vector<Shape> draw_mixture(Draft& draft, int64_t width, int64_t inner) {
  const int64_t experts = draft.between(2, 4), tokens = draft.is(Flavour::kEmpty) ? 0 : draft.size();
  const int64_t batch = draft.is(Flavour::kLowRank) || draft.vary() ? 0 : draft.between(1, 2);
  draft.fill(0, batch > 0 ? Shape{batch, tokens, width} : Shape{tokens, width}, -2, 2);
  draft.input(1, draft.ordinary(draft.type(0), {std::max<int64_t>(batch, 1) * tokens, experts}, -2, 2));
  const int64_t k = draft.is(Flavour::kPlain) ? 1 : draft.between(1, experts);
  if (k > 1) draft.set("k", k);
  if (draft.vary()) draft.set("normalize_routing_weights", 1);
  if (k == 2 && draft.vary() && draft.vary()) draft.set("use_sparse_mixer", 1);

  const std::string activation = draft.vary() && draft.vary() && draft.vary()
                                     ? draft.pick({"relu2", "geglu"})
                                     : draft.pick({"relu", "gelu", "silu", "identity", "swiglu", "swiglu"});
  if (!draft.is(Flavour::kPlain)) draft.set("activation_type", activation);
  const bool gated = activation.ends_with("glu");
  const bool has_third = (activation == "swiglu" || activation == "silu") && draft.vary() && draft.vary();
  if (gated && !has_third) draft.set("swiglu_fusion", draft.pick({1, 1, 2}));
  if (activation == "swiglu" && draft.vary()) {
    draft.set("activation_alpha", 1.702);
    draft.set("activation_beta", 1.0);
    draft.set("swiglu_limit", 1.5);
    if (draft.vary() && draft.vary()) draft.set("swiglu_limit_after_activation", 1);
  }
  std::vector<Shape> shapes = {{experts, gated && !has_third ? 2 * inner : inner, width}, {experts, width, inner}};
  if (has_third) shapes.push_back(shapes[0]);
  return shapes;
}

void draw_expert_bias(Draft& draft, int input, const Shape& shape) {
  if (draft.vary()) draft.parameter(input, draft.ordinary(draft.type(0), {shape[0], shape[1]}, -1, 1));
}

void mixture_of_experts(Draft& draft) {
  const int64_t width = 4 * draft.size(), inner = 4 * draft.size();
  int input = 2;
  for (const Shape& shape : draw_mixture(draft, width, inner)) {
    draft.parameter(input++, draft.ordinary(draft.type(0), shape, -0.5, 0.5));
    draw_expert_bias(draft, input++, shape);
  }
}

void draw_integer_experts(Draft& draft, const std::vector<Shape>& shapes) {
  const int64_t bits = draft.pick({4, 4, 8, 8, 2}), block = draft.vary() ? draft.pick({32, 16}) : 0;
  if (bits != 4) draft.set("expert_weight_bits", bits);
  if (block > 0) draft.set("block_size", block);
  if (block > 0 && draft.vary() && draft.vary()) draft.set("accuracy_level", 4);
  const bool has_zero_points = draft.vary();
  for (int i = 0; i < std::ssize(shapes); ++i) {
    const int64_t experts = shapes[i][0], outputs = shapes[i][1], inputs = shapes[i][2];
    const bool differs = i == 1 && draft.vary() && draft.vary() && draft.vary();
    const int64_t own_bits = differs ? draft.pick({2, 4, 8}) : bits;
    if (differs) draft.set("fc2_expert_weight_bits", own_bits);
    const double step = 0.5 / static_cast<double>(int64_t{1} << own_bits);
    draft.constant(2 + 3 * i, draft.ordinary(kUint8, {experts, outputs, inputs * own_bits / 8}, 0, 255));
    draft.constant(
        3 + 3 * i,
        draft.ordinary(draft.type(0), block > 0 ? Shape{experts, outputs, inputs / block} : Shape{experts, outputs},
                       step / 2, step));
    if (!has_zero_points) continue;
    const Shape packed = block > 0 ? Shape{experts, outputs, ceil_divide(inputs / block * own_bits, 8)}
                                   : Shape{experts, outputs * own_bits / 8};
    draft.constant(11 + i, draft.ordinary(kUint8, packed, 0, 255));
  }
}

void draw_floating_experts(Draft& draft, const std::vector<Shape>& shapes) {
  const std::string format = draft.pick({"fp4", "nvfp4", "fp8", "wfp4afp8"});
  const bool has_squares = format == "fp8" && draft.vary();
  draft.set("quant_type", format);
  if (format == "fp8") draft.set("expert_weight_bits", 8);
  if (has_squares) draft.set("block_size", 128);
  for (int i = 0; i < std::ssize(shapes); ++i) {
    const int64_t experts = shapes[i][0], outputs = shapes[i][1], inputs = shapes[i][2];
    if (format == "fp8") {
      draft.constant(2 + 3 * i, draft.ordinary(kFloat8E4M3Fn, shapes[i]));
      if (has_squares)
        draft.constant(
            3 + 3 * i,
            draft.ordinary(kFloat32, {experts, ceil_divide(outputs, 128), ceil_divide(inputs, 128)}, 0.05, 0.1));
    } else {
      draft.constant(2 + 3 * i, draft.ordinary(kUint8, {experts, inputs, outputs / 2}, 0, 255));
      draft.constant(3 + 3 * i, format == "nvfp4"
                                    ? draft.ordinary(kFloat8E4M3Fn, {experts, outputs, inputs / 16}, 0.25, 1)
                                    : draft.ordinary(kFloat8E8M0, {experts, outputs, inputs / 32}, 0.25, 1));
    }
    if (i < 2 && !has_squares) draft.constant(15 + i, draft.ordinary(kFloat32, {experts}, 0.05, 0.1));
  }
}

void quantized_mixture_of_experts(Draft& draft) {
  const int64_t width = 32 * draft.between(1, 2), inner = 32 * draft.between(1, 3);
  const std::vector<Shape> shapes = draw_mixture(draft, width, inner);
  draft.vary() && draft.vary() && draft.vary() ? draw_floating_experts(draft, shapes)
                                               : draw_integer_experts(draft, shapes);
  for (int i = 0; i < std::ssize(shapes); ++i) draw_expert_bias(draft, 4 + 3 * i, shapes[i]);
  if (draft.attributes().contains("use_sparse_mixer") || !draft.vary() || !draft.vary()) return;
  draft.input(14, draft.ordinary(draft.type(0), draft.inputs()[1].value.tensor().shape(), 0.1, 1));
}

const Recipes kExpertRecipes([](Recipes& recipes) {
  recipes.add({"com.microsoft.MoE"}, mixture_of_experts);
  recipes.add({"com.microsoft.QMoE"}, quantized_mixture_of_experts);
});

}  // namespace
}  // namespace assay
