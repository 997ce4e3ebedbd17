#include <algorithm>

#include "reference_ops/convolution/channels_last.h"
#include "reference_ops/convolution/drawn_window.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

void draw_p(Draft& draft) {
  if (!draft.has_attribute("p") || !draft.vary()) return;
  draft.set("p", draft.version() == 1 ? Attribute(draft.pick({1.0, 1.5, 3.0})) : Attribute(draft.between(1, 4)));
}

void pool(Draft& draft) {
  const Window window = draw_padded_window(draft);
  draft.fill(0, joined({draw_batch(draft), draft.size()}, window.input_shape()), -100, 100);
  draft.set("kernel_shape", window.kernel_shape());
  if (may_round_up(draft, window) && draft.vary()) draft.set("ceil_mode", 1);
  for (const char* flag : {"count_include_pad", "storage_order"}) {
    if (draft.vary()) draft.set(flag, 1);
  }
  draw_p(draft);
  if (draft.vary()) draft.outputs(draft.max_outputs());
}

void nhwc_max_pool(Draft& draft) {
  pool(draft);
  draft.input(0, to_channels_last(draft.inputs()[0].value.tensor()));
}

void global_pool(Draft& draft) {
  Shape shape = draft.shape(3, 5);
  if (draft.is(Flavour::kEmpty)) std::swap(shape[0], *std::ranges::min_element(shape));
  draft.fill(0, shape);
  draw_p(draft);
}

// Each index lies in its own window, and windows do not overlap.
void max_unpool(Draft& draft) {
  const int64_t rank = draw_spatial_rank(draft);
  Shape pooled = {draw_batch(draft), draft.size()};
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

void pool_regions(Draft& draft) {
  const bool aligns = draft.op() == "RoiAlign";
  const Shape input = {2, draft.size(), draft.size() + 4, draft.size() + 5};
  const int64_t regions = draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 3);
  const double scale = draft.pick({1.0, 0.5, 0.25, 1.5});
  const Ints bins = {draft.between(1, 4), draft.between(1, 4)};
  Ints images;
  std::vector<double> rois;
  for (int64_t r = 0; r < regions; ++r) {
    images.push_back(draft.between(0, 1));
    const double x = draft.random().real(-1, input[3] - 2) / scale;
    const double y = draft.random().real(-1, input[2] - 2) / scale;
    const double width = draft.random().real(0.25, input[3]) / scale;
    const double height = draft.random().real(0.25, input[2]) / scale;
    if (!aligns) rois.push_back(images.back());
    rois.insert(rois.end(), {x, y, x + width, y + height});
  }
  draft.fill(0, input);
  draft.input(1, make_tensor(draft.type(1), {regions, aligns ? 4 : 5}, rois));
  if (scale != 1) draft.set("spatial_scale", scale);
  if (!aligns) return draft.set("pooled_shape", bins);

  draft.input(2, make_vector(images));
  if (draft.is(Flavour::kPlain)) return;
  draft.set("output_height", bins[0]);
  draft.set("output_width", bins[1]);
  draft.set("sampling_ratio", draft.between(0, 3));
  draft.set("mode", draft.pick({"avg", "avg", "avg", "max"}));
  draft.set("coordinate_transformation_mode", draft.pick({"half_pixel", "output_half_pixel"}));
}

const Recipes kPoolingRecipes([](Recipes& recipes) {
  recipes.add({"MaxPool", "AveragePool", "LpPool"}, pool);
  recipes.add({"GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"}, global_pool);
  recipes.add({"com.microsoft.NhwcMaxPool"}, nhwc_max_pool);
  recipes.add({"MaxUnpool"}, max_unpool);
  recipes.add({"RoiAlign", "MaxRoiPool"}, pool_regions);
});

}  // namespace
}  // namespace assay
