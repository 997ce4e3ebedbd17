#include <algorithm>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

// A small spread gives epsilon a say in the result.
Shape fill_input(Draft& draft, const Shape& shape) {
  const double spread = draft.pick({4.0, 0.25, 0.03125});
  draft.fill(0, shape, -spread, spread);
  if (draft.vary()) draft.set("epsilon", draft.pick({0x1p-7, 0x1p-10, 0x1p-20}));
  return shape;
}

void fill_parameter(Draft& draft, int input, const Shape& shape, double low = -2, double high = 2) {
  draft.input(input, draft.ordinary(draft.type(input), shape, low, high));
}

void batch(Draft& draft) {
  const Shape shape = fill_input(draft, draft.shape(draft.version() >= 9 ? 1 : draft.version() == 1 ? 4 : 2));
  const bool spatial = draft.version() != 7 || !draft.vary();
  if (!spatial) draft.set("spatial", 0);
  const Shape features = shape.size() == 1 ? Shape{1}
                         : spatial         ? Shape{shape[1]}
                                           : Shape(shape.begin() + 1, shape.end());
  for (const int input : {1, 2, 3}) fill_parameter(draft, input, features);
  fill_parameter(draft, 4, features, 0.001, draft.pick({2.0, 0.01}));
  draft.set("consumed_inputs", Ints{0, 0, 0, 1, 1});
  const bool training = !draft.is(Flavour::kEmpty) && draft.vary();
  draft.set("is_test", training ? 0 : 1);
  if (!training) return;
  draft.set("training_mode", 1);
  draft.outputs(draft.max_outputs());
  if (draft.vary()) draft.set("momentum", 0.75);
}

void groups(Draft& draft) {
  Shape shape = draft.shape(draft.version() == 1 ? 4 : 3);
  if (draft.has_attribute("num_groups")) {
    // The function body's Reshape would read a dimension of 0 as one to keep.
    if (draft.is(Flavour::kEmpty)) Draft::skip();
    draft.set("num_groups", shape[1]);
    shape[1] *= draft.pick({2, 1, 3});
  }
  fill_input(draft, shape);
  for (const int input : {1, 2}) fill_parameter(draft, input, {shape[1]});
  if (draft.vary()) draft.set("stash_type", draft.pick({1, 11}));
}

void layers(Draft& draft) {
  const Shape shape = fill_input(draft, draft.shape(1));
  const int64_t rank = std::ssize(shape);
  const int64_t axis = draft.is(Flavour::kPlain) ? -1 : draft.axis(rank);
  if (axis != -1) draft.set("axis", axis);
  const Shape normalized(shape.begin() + normalize_axis(axis, rank), shape.end());
  const auto fill_broadcast = [&](int input) {
    const Shape& full = draft.vary() && draft.vary() ? shape : normalized;
    // RMSNormalization's schema lets the scale have another type, but ONNX's checker does not.
    draft.input(input, draft.ordinary(draft.type(0), draft.vary() ? draft.broadcastable(full) : full, -2, 2));
  };
  fill_broadcast(1);
  const bool saves = draft.max_outputs() > 1;
  if (draft.has_input("B") && draft.vary()) fill_broadcast(2);
  if (saves) draft.outputs(draft.pick({1, 2, 3}));
  if (draft.vary() && draft.vary()) draft.set("stash_type", saves ? 16 : 11);
}

void simplified(Draft& draft) {
  const Shape shape = fill_input(draft, draft.shape(1));
  const int64_t axis = draft.choose_axis(shape, false, std::ssize(shape) - 1);
  const ElementType scale_type = draft.type(draft.vary() && draft.vary() ? 1 : 0);
  draft.input(1, draft.ordinary(scale_type, {shape.begin() + axis, shape.end()}, -2, 2));
  if (draft.vary()) draft.outputs(2);
  if (draft.type(0) == ElementType::kFloat64) draft.set("stash_type", 11);
}

void skip_layers(Draft& draft) {
  Shape shape = draft.shape(2, 3);
  // Under so small an epsilon, a row of one value has no stable result.
  if (shape.back() == 1) shape.back() = 5;
  fill_input(draft, shape);
  Shape skip = shape;
  if (shape.size() == 3 && draft.vary()) skip = draft.vary() ? Shape{1, shape[1], shape[2]} : Shape{shape[1], shape[2]};
  const double spread = draft.pick({2.0, 0.03125});
  fill_parameter(draft, 1, skip, -spread, spread);
  for (int input = 2; input < draft.max_inputs(); ++input) {
    if (input == 2 || draft.vary()) draft.parameter(input, draft.ordinary(draft.type(0), {shape.back()}, -2, 2));
  }
  if (!draft.vary()) return;
  draft.outputs(4);
  // Models for inference take the sum alone.
  if (draft.vary() && draft.vary()) return;
  for (const int output : {1, 2}) draft.omit_output(output);
}

void embeddings(Draft& draft) {
  const bool quantized = draft.has_input("gamma_scale"), has_segments = !draft.vary();
  const int64_t batch = draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 3), length = draft.size();
  const int64_t width = 3 * draft.size(), words = 7, positions = length + 2;
  const auto set_ids = [&](int input, int64_t rows, int64_t count) {
    draft.input(input, draft.ordinary(draft.type(input), {rows, length}, 0, static_cast<double>(count - 1)));
  };
  const auto set_table = [&](int input, const Shape& shape) {
    const ElementType type = draft.type(input);
    if (!quantized)
      return draft.parameter(input, input == 2 ? draft.values(type, shape) : draft.ordinary(type, shape, -2, 2));
    draft.parameter(input, draft.ordinary(type, shape, -128, 255));
    draft.parameter(input + 6, draft.ordinary(ElementType::kFloat32, {}, 0.005, 0.02));
    draft.parameter(input + 11, draft.ordinary(type, {}, -20, is_signed(type) ? 20 : 200));
  };
  set_ids(0, batch, words);
  set_table(2, {words, width});
  set_table(3, {positions, width});
  if (has_segments) set_ids(1, batch, 2);
  if (has_segments) set_table(4, {2, width});
  for (const int input : {5, 6}) set_table(input, {width});
  if (draft.vary()) draft.set("epsilon", 0x1p-7);
  draft.outputs(!quantized && draft.vary() ? 3 : 2);
  if (!quantized && draft.vary()) set_ids(8, draft.vary() ? 1 : batch, positions);
  if (!draft.vary()) return;
  const Array<int64_t> mask(draft.type(7), {batch, length});
  for (int64_t entry = 0; entry < batch; ++entry)
    std::ranges::fill(mask.span(entry * length, draft.between(0, length)), 1);
  draft.input(7, rounded(mask));
}

void mean_variance(Draft& draft) {
  const Shape shape = fill_input(draft, draft.shape(draft.is(Flavour::kPlain) ? 4 : 1));
  if (!draft.is(Flavour::kPlain)) draft.set("axes", draft.axes(std::ssize(shape)));
  if (!draft.has_attribute("epsilon")) return;
  if (draft.vary()) draft.set("epsilon", draft.pick({1e-5, 0.25}));
  if (draft.vary() && draft.vary()) draft.set("axes", Ints{});
  // A variance taken as E(x^2) - E(x)^2 loses its digits here.
  if (draft.is(Flavour::kVaried) && draft.vary()) draft.fill(0, shape, 200, 208);
}

void lp(Draft& draft) {
  const Shape shape = fill_input(draft, draft.shape(1));
  if (draft.is(Flavour::kPlain)) return;
  draft.set("axis", draft.axis(std::ssize(shape)));
  draft.set("p", draft.between(1, 2));
}

void local_response(Draft& draft) {
  draft.fill(0, draft.shape(draft.vary() ? 3 : 4));
  draft.set("size", draft.pick({3, 1, 2, 4, 5, 9}));
  if (draft.is(Flavour::kPlain)) return;
  draft.set("alpha", draft.pick({0.5, 0.015625, 2.0}));
  if (draft.vary()) draft.set("beta", draft.pick({0.5, 1.0, 1.25}));
  if (draft.vary()) draft.set("bias", draft.pick({0.5, 2.0}));
}

const Recipes kNormalization([](Recipes& recipes) {
  recipes.add({"BatchNormalization"}, batch);
  recipes.add({"InstanceNormalization", "GroupNormalization"}, groups);
  recipes.add({"LayerNormalization", "RMSNormalization"}, layers);
  recipes.add({"SimplifiedLayerNormalization"}, simplified);
  recipes.add({"com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"}, skip_layers);
  recipes.add({"com.microsoft.EmbedLayerNormalization", "com.microsoft.QEmbedLayerNormalization"}, embeddings);
  recipes.add({"MeanVarianceNormalization"}, mean_variance);
  recipes.add({"LpNormalization"}, lp);
  recipes.add({"LRN"}, local_response);
});

}  // namespace
}  // namespace assay
