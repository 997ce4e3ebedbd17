#include "reference_ops/image/resize_plan.h"

#include "reference_ops/interpolation/interpolation.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using Mode = ResizeRule::Mode;
using Transform = ResizeRule::Transform;
using Chosen = std::vector<ResizeAxis*>;

// Starts each axis unchanged, and gives the listed ones.
Chosen choose_axes(ResizePlan& plan, const Tensor& x, const Ints& listed) {
  for (const int64_t size : x.shape()) plan.axes.push_back({size, size});
  Chosen chosen;
  for (const int64_t axis : normalize_axes(listed, x.rank())) {
    plan.axes[axis].is_resizable = true;
    chosen.push_back(&plan.axes[axis]);
  }
  return chosen;
}

Array<const double> real_list(const Tensor& list, std::string_view name, size_t count) {
  require(list.rank() == 1 && list.size() == count, "'", name, "' has shape ", list.shape(), ", but needs ", count,
          " values");
  return widen<double>(rounded(list));
}

void apply_region(const Tensor& given, const Chosen& chosen) {
  const Array<const double> roi = real_list(given, "roi", 2 * chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    chosen[i]->start = roi[i];
    chosen[i]->end = roi[chosen.size() + i];
    chosen[i]->step_type = given.type();
  }
}

void apply_scales(const Tensor& given, const Chosen& chosen) {
  const Array<const double> scales = real_list(given, "scales", chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    ResizeAxis& axis = *chosen[i];
    require(scales[i] > 0 && std::isfinite(scales[i]), "the scale ", scales[i], " is not a positive number");
    const double exact = axis.input * (axis.end - axis.start) * scales[i];
    const double length = step_rounded(ElementType::kFloat32, exact);
    require(length >= 0 && length < 0x1p62, "the scale ", scales[i], " gives a length of ", length);
    axis.output = static_cast<int64_t>(length);
    axis.unrounded_output = length == axis.output ? length : exact;
    axis.length_is_open = axis.output != std::floor(exact);
    axis.scale_numerator = scales[i];
    axis.step_type = ElementType::kFloat32;
  }
}

void apply_sizes(const Node& node, const Ints& sizes, const Chosen& chosen) {
  enum class Policy { kStretch, kNotLarger, kNotSmaller };
  const auto policy = node.choice<Policy>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  require(sizes.size() == chosen.size(), "'sizes' is ", sizes, ", but needs ", chosen.size(), " values");
  element_count(sizes);
  size_t ruling = 0;
  const auto ratio = [&](size_t i) { return 1.0 * sizes[i] / chosen[i]->input; };
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (policy == Policy::kNotLarger ? ratio(i) < ratio(ruling) : ratio(i) > ratio(ruling)) ruling = i;
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    const size_t from = policy == Policy::kStretch ? i : ruling;
    const int64_t base = chosen[from]->input;
    ResizeAxis& axis = *chosen[i];
    axis.scale_numerator = sizes[from];
    axis.scale_denominator = base;
    require(from == i || base > 0, "an empty input has no aspect ratio");
    axis.output = from == i ? sizes[i] : checked_add(checked_multiply(sizes[from], axis.input), base / 2) / base;
    axis.unrounded_output = axis.output;
  }
}

// Where the text and the official data or the runtimes part ways over a given scale.
void record_reading_of_scales(ResizePlan& plan, int version) {
  for (const ResizeAxis& axis : plan.axes) {
    const Transform transform = plan.rule.transform;
    if (transform == Transform::kCrop) {
      if (axis.end - axis.start != 1)
        plan.choice = "a scale applies to the region's extent, as the text says; runtimes apply it to the whole axis";
    } else if (axis.unrounded_output == axis.output || axis.output == 0 ||
               transform == Transform::kHalfPixelSymmetric || transform == Transform::kAlignCorners) {
      continue;
    } else if (version < 11 || axis.output == axis.input) {
      // From version 11 the official data settles it, but for an axis that keeps its length, which some only copy.
      plan.choice = "coordinates are divided by the scale as given, not by the ratio of the lengths";
    }
  }
}

Tensor scales_of_early_version(const Node& node) {
  if (node.version() >= 9) return node.input(1);
  const std::vector<double> scales = node.version() == 1
                                         ? std::vector{1.0, 1.0, node.real("height_scale"), node.real("width_scale")}
                                         : node.reals("scales");
  return make_tensor(ElementType::kFloat32, {std::ssize(scales)}, scales);
}

// The versions that have only scales, and do not say how they sample: they are read as onnxruntime reads them.
ResizePlan plan_early_version(const Node& node) {
  const bool linear = node.choice_index("mode", {"nearest", "linear", "bilinear"}) > 0;
  ResizePlan plan{{linear ? Mode::kLinear : Mode::kNearest}};
  const Tensor& x = node.input(0);
  apply_scales(scales_of_early_version(node), choose_axes(plan, x, count_up(x.rank())));
  for (const ResizeAxis& axis : plan.axes) {
    const double scale = axis.scale_numerator;
    if (scale < 1 && node.spec().op == "Upsample") node.deviation("a scale is less than 1");
    if (linear ? scale != 1 : scale != std::floor(scale))
      plan.choice = "this version does not say where it samples: position x reads x / scale";
  }
  return plan;
}

ResizeRule read_rule(const Node& node) {
  const ResizeRule rule{
      node.choice<Mode>("mode", {"nearest", "linear", "cubic"}),
      node.choice<Transform>("coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                              "tf_crop_and_resize", "tf_half_pixel_for_nn"}),
      node.choice<ResizeRule::Nearest>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      node.real("cubic_coeff_a"),
      node.flag("exclude_outside"),
      node.flag("antialias")};
  if ((rule.transform == Transform::kHalfPixelForNearest && node.version() > 11) ||
      (rule.transform == Transform::kHalfPixelSymmetric && node.version() < 19)) {
    node.deviation(text("this version has no mode '", node.string("coordinate_transformation_mode"), "'"));
  }
  return rule;
}

}  // namespace

Shape ResizePlan::output_shape() const {
  Shape shape;
  for (const ResizeAxis& axis : axes) shape.push_back(axis.output);
  return shape;
}

ResizePlan plan_resize(const Node& node) {
  if (node.version() < 11) return plan_early_version(node);
  ResizePlan plan{read_rule(node)};
  const Tensor& x = node.input(0);
  const Chosen chosen = choose_axes(plan, x, node.integers_or("axes", count_up(x.rank())));
  const auto is_given = [&](int i) { return node.has_input(i) && node.input(i).size() > 0; };
  if (plan.rule.transform == Transform::kCrop && is_given(1)) apply_region(node.input(1), chosen);
  if (is_given(3)) {
    require(!is_given(2) || node.input(2).size() != chosen.size(), "only one of 'scales' and 'sizes' may be given");
    if (is_given(2)) node.deviation("'scales' is given beside 'sizes', but has the wrong length to mean anything");
    apply_sizes(node, node.input_integers(3), chosen);
  } else if (!chosen.empty()) {
    require(is_given(2), "one of 'scales' and 'sizes' must be given");
    apply_scales(node.input(2), chosen);
    record_reading_of_scales(plan, node.version());
  }
  return plan;
}

}  // namespace assay
