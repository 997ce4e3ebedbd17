#include <algorithm>

#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

// Mostly images, whose batch and channel axes stay as they are: few backends resize any other.
struct Resized {
  explicit Resized(Draft& draft) {
    const bool is_image = draft.version() == 1 || (!draft.is(Flavour::kLowRank) && draft.pick({true, true, false}));
    shape = is_image ? Shape{draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 2), draft.between(1, 3), 2 * draft.size(),
                             4 * draft.size()}
                     : draft.shape(1, 3);
    for (int64_t axis = is_image ? 2 : 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] > 0) axes.push_back(axis);
    }
    draft.fill(0, shape, -100, 100);
  }

  bool changes(int64_t axis) const { return std::ranges::count(axes, axis) > 0; }

  Shape shape;
  Ints axes;
};

bool can_interpolate(Draft& draft) { return draft.type(0) != ElementType::kString; }

std::vector<double> draw_scales(Draft& draft, const Resized& resized, const Ints& listed) {
  std::vector<double> scales;
  for (const int64_t axis : listed) {
    const bool may_shrink = draft.op() == "Resize" && resized.shape[axis] > 1;
    const double scale = draft.pick({2.0, 3.0, 1.5, 2.25, may_shrink ? 0.5 : 1.0, may_shrink ? 0.75 : 4.0});
    scales.push_back(resized.changes(axis) ? scale : 1);
  }
  return scales;
}

void early_version(Draft& draft) {
  const Resized resized(draft);
  const std::vector<double> scales = draw_scales(draft, resized, count_up(std::ssize(resized.shape)));
  draft.set("scales", scales);
  if (draft.version() == 1) {
    draft.set("height_scale", scales[2]);
    draft.set("width_scale", scales[3]);
  }
  if (can_interpolate(draft) && draft.vary()) draft.set("mode", draft.version() == 1 ? "bilinear" : "linear");
}

// Gives the coordinate transformation.
std::string draw_rule(Draft& draft) {
  if (draft.is(Flavour::kPlain)) return "half_pixel";
  const std::string mode = can_interpolate(draft) ? draft.pick({"nearest", "linear", "cubic"}) : "nearest";
  const char* of_this_version = draft.version() >= 19                        ? "half_pixel_symmetric"
                                : draft.version() == 11 && mode == "nearest" ? "tf_half_pixel_for_nn"
                                                                             : "half_pixel";
  std::string transform = draft.pick<const char*>(
      {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize", of_this_version});
  draft.set("mode", mode);
  draft.set("coordinate_transformation_mode", transform);
  if (mode == "nearest")
    draft.set("nearest_mode", draft.pick({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  if (mode == "cubic" && draft.vary()) draft.set("cubic_coeff_a", -0.5);
  if (mode == "cubic" && draft.vary()) draft.set("exclude_outside", 1);
  if (mode != "nearest" && draft.vary()) draft.set("antialias", 1);
  return transform;
}

void draw_region(Draft& draft, const Resized& resized, const Ints& listed) {
  std::vector<double> region(2 * listed.size());
  for (size_t i = 0; i < listed.size(); ++i) {
    region[i] = resized.changes(listed[i]) ? draft.between(-2, 4) / 16.0 : 0;
    region[listed.size() + i] = resized.changes(listed[i]) ? draft.between(11, 19) / 16.0 : 1;
  }
  draft.set("roi", region);
  if (draft.vary()) draft.set("extrapolation_value", 10.0);
}

void resize(Draft& draft) {
  if (draft.version() < 11) return early_version(draft);
  const Resized resized(draft);
  const int64_t rank = std::ssize(resized.shape);
  const bool lists_axes = draft.has_attribute("axes") && !resized.axes.empty() && draft.vary();
  Ints listed = lists_axes ? resized.axes : count_up(rank);
  if (lists_axes) {
    if (draft.vary()) std::ranges::reverse(listed);
    Ints spelled = listed;
    for (int64_t& axis : spelled) axis -= draft.vary() && draft.vary() ? rank : 0;
    draft.set("axes", spelled);
  }
  // Version 11 needs these inputs, even when they are empty.
  if (draft.version() == 11) {
    draft.set("roi", std::vector<double>());
    draft.set("scales", std::vector<double>());
  }
  const bool crops = draw_rule(draft) == "tf_crop_and_resize";
  if (crops) draw_region(draft, resized, listed);
  if (!crops && !draft.vary()) return draft.set("scales", draw_scales(draft, resized, listed));

  Ints sizes;
  for (const int64_t axis : listed) {
    const int64_t length = resized.shape[axis];
    sizes.push_back(resized.changes(axis) ? draft.between(1, 2 * length + 1) : length);
  }
  draft.set("sizes", sizes);
  if (lists_axes && draft.vary()) draft.set("keep_aspect_ratio_policy", draft.pick({"not_larger", "not_smaller"}));
}

const Recipes kResize([](Recipes& recipes) {
  recipes.add({"Resize"}, resize);
  recipes.add({"Upsample"}, early_version);
});

}  // namespace
}  // namespace assay
