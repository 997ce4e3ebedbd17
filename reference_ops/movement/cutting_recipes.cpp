// Operators that cut, join or pad tensors.
#include <algorithm>

#include "reference_ops/recipes/lists.h"

namespace assay {
namespace {

// Sets 'axes' where the version has it, some of the time; else gives every axis.
Ints choose_axes(Draft& draft, const Shape& shape) {
  if (!(draft.has_attribute("axes") || draft.has_input("axes")) || shape.empty() || !draft.vary()) {
    return count_up(std::ssize(shape));
  }
  const Ints axes = draft.axes(std::ssize(shape));
  draft.set("axes", axes);
  return normalize_axes(axes, std::ssize(shape));
}

void concat(Draft& draft) {
  Shape shape = draft.shape(1);
  const int64_t axis = draft.choose_axis(shape, draft.version() > 1 || shape.size() < 2, 1);
  const int count = draft.pick({2, 1, 3, 5});
  for (int i = 0; i < count; ++i) {
    draft.fill(i, shape);
    shape[axis] = draft.size();
  }
}

void split(Draft& draft) {
  Shape shape = draft.shape(1);
  const int64_t axis = draft.choose_axis(shape, draft.version() == 1);
  const int count = draft.pick({2, 1, 3, 4});
  if (draft.vary()) {
    draft.set("split", random_parts(draft, shape[axis], count));
  } else {
    const bool uneven = draft.version() >= 18 && count > 1 && shape[axis] > 1 && draft.vary();
    shape[axis] = shape[axis] * count - (uneven ? 1 : 0);
    draft.set("num_outputs", count);
  }
  draft.fill(0, shape);
  draft.outputs(count);
}

void slice(Draft& draft) {
  const Shape shape = draft.shape(1);
  draft.fill(0, shape);
  const bool stepped = draft.has_input("steps") && draft.vary();
  const int64_t far = draft.has_input("starts") && draft.type(1) == ElementType::kInt32 ? INT32_MAX : INT64_MAX;
  Ints starts;
  Ints ends;
  Ints steps;
  for (const int64_t axis : choose_axes(draft, shape)) {
    const int64_t size = shape[axis];
    const int64_t step = stepped ? draft.pick({1, 2, 3, -1, -1, -2}) : 1;
    // Mostly a range that selects something.
    int64_t low = draft.between(0, size / 2);
    int64_t high = draft.between(std::min(low + 1, size), size);
    if (draft.vary()) low = draft.pick<int64_t>({low - size, low - size, -size - 2, -far - 1});
    if (draft.vary()) high = draft.pick<int64_t>({-1, size + 2, far});
    const bool swapped = (step < 0) != (draft.vary() && draft.random().chance(0.2));
    starts.push_back(swapped ? high : low);
    ends.push_back(swapped ? low : high);
    steps.push_back(step);
  }
  draft.set("starts", starts);
  draft.set("ends", ends);
  if (stepped) draft.set("steps", steps);
}

void pad(Draft& draft) {
  const Shape shape = draft.shape(draft.version() < 11 ? 1 : 0);
  draft.fill(0, shape);
  const std::string mode =
      draft.pick({"constant", "constant", "reflect", "edge", draft.version() < 19 ? "edge" : "wrap"});
  if (mode != "constant" || draft.vary()) draft.set("mode", mode);
  const Ints axes = choose_axes(draft, shape);
  // ONNX's shape inference cannot read constant axes of int32, though the schema allows them.
  if (draft.is(Flavour::kConstant) && draft.inputs().size() > 3 && draft.type(3) == ElementType::kInt32) Draft::skip();
  Ints pads(2 * axes.size());
  for (size_t i = 0; i < pads.size(); ++i) {
    const int64_t size = shape[axes[i % axes.size()]];
    const bool crops = draft.version() > 1 && size > 2 && draft.vary() && draft.vary();
    const int64_t most = mode == "constant" ? 2 : size == 0 ? 0 : mode == "reflect" && !draft.vary() ? size - 1 : 3;
    pads[i] = crops ? -1 : draft.between(0, std::min<int64_t>(most, 3));
  }
  draft.set(draft.version() == 1 ? "paddings" : "pads", pads);
  if (mode != "constant" || !draft.vary()) return;
  draft.set("value", 1.5);
  if (draft.has_input("constant_value")) draft.set("constant_value", draft.values(draft.type(0), {}));
}

void center_crop_pad(Draft& draft) {
  const Shape shape = draft.shape(1);
  draft.fill(0, shape);
  Shape window;
  for (const int64_t axis : choose_axes(draft, shape)) {
    window.push_back(std::max<int64_t>(shape[axis] + draft.between(-3, 3), 1));
  }
  draft.set("shape", window);
}

void compress(Draft& draft) {
  const Shape shape = draft.shape(1);
  draft.fill(0, shape);
  const int64_t axis = draft.choose_axis(shape, false, -1);
  const int64_t size = axis < 0 ? element_count(shape) : shape[axis];
  draft.set("condition", draft.ordinary(ElementType::kBool, {draft.vary() ? draft.between(0, size) : size}));
}

void trilu(Draft& draft) {
  draft.fill(0, draft.shape(2));
  if (draft.vary()) draft.set("upper", 0);
  if (draft.vary()) draft.set("k", draft.between(-4, 4));
}

const Recipes kCutting([](Recipes& recipes) {
  recipes.add({"Concat"}, concat);
  recipes.add({"Split"}, split);
  recipes.add({"Slice"}, slice);
  recipes.add({"Pad"}, pad);
  recipes.add({"CenterCropPad"}, center_crop_pad);
  recipes.add({"Compress"}, compress);
  recipes.add({"Trilu"}, trilu);
});

}  // namespace
}  // namespace assay
