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

// The output's length, and where ONNX leaves it open, the scale at which the input is sampled.
void apply_scale(const Node& node, const ResizeRule& rule, double scale, ResizeAxis& axis) {
  constexpr std::string_view kExtent =
      "a scale applies to the cropped region, as the specification says; runtimes apply it to the whole axis";
  constexpr std::string_view kLength = "the output length depends on rounding; it is rounded to float32, and then down";
  constexpr std::string_view kSameLength =
      "an axis that keeps its length although its scale is not 1 is resampled, not copied";
  constexpr std::string_view kRatio = "coordinates are divided by the scale as given, not by the ratio of the lengths";
  require(scale > 0 && std::isfinite(scale), "the scale ", scale, " is not a positive number");
  const double extent = axis.end - axis.start == 1 || node.reading(2, kExtent) == 1 ? 1 : axis.end - axis.start;
  const double exact = axis.input * extent * scale;
  double length = step_rounded(ElementType::kFloat32, exact);
  require(length >= 0 && length < 0x1p62, "the scale ", scale, " gives a length of ", length);
  if (std::floor(length) != std::floor(exact) && node.reading(2, kLength) == 1) length = exact;
  axis.output = static_cast<int64_t>(length);
  axis.scale_numerator = scale;
  axis.step_type = ElementType::kFloat32;

  if (length == axis.output || axis.output == 0 || !rule.divides_by_scale()) return;
  if (axis.output == axis.input) {
    if (node.reading(2, kSameLength) == 1) axis = {axis.input, axis.input};
  } else if (node.version() < 11 && node.reading(2, kRatio) == 1) {
    axis.scale_numerator = axis.output;
    axis.scale_denominator = axis.input;
  }
}

void apply_scales(const Node& node, const ResizeRule& rule, const Tensor& given, const Chosen& chosen) {
  const Array<const double> scales = real_list(given, "scales", chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) apply_scale(node, rule, scales[i], *chosen[i]);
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
  }
}

Tensor scales_of_early_version(const Node& node) {
  if (node.version() >= 9) return node.input(1);
  const std::vector<double> scales = node.version() == 1
                                         ? std::vector{1.0, 1.0, node.real("height_scale"), node.real("width_scale")}
                                         : node.reals("scales");
  return make_tensor(ElementType::kFloat32, {std::ssize(scales)}, scales);
}

// The versions that have only scales, and do not say how they sample. Our reading is onnxruntime's. The second is what
// later versions do by default, and what PyTorch means by linear. The third is what PyTorch means by nearest.
ResizePlan plan_early_version(const Node& node) {
  const bool linear = node.choice_index("mode", {"nearest", "linear", "bilinear"}) > 0;
  ResizePlan plan{{linear ? Mode::kLinear : Mode::kNearest}};
  const Tensor& x = node.input(0);
  const Tensor scales = scales_of_early_version(node);
  apply_scales(node, plan.rule, scales, choose_axes(plan, x, count_up(x.rank())));
  bool is_open = false;
  for (const double scale : widen<double>(rounded(scales))) {
    if (scale < 1 && node.spec().op == "Upsample") node.deviation("a scale is less than 1");
    is_open |= linear ? scale != 1 : scale != std::floor(scale);
  }
  if (!is_open) return plan;
  const int reading =
      linear
          ? node.reading(
                2,
                "this version does not define the sampling positions: output position x reads input position x / scale")
          : node.reading(
                3,
                "this version does not say which element is nearest: x / scale is rounded down, or up when shrinking");
  if (reading == 1) plan.rule = {plan.rule.mode, Transform::kHalfPixel, ResizeRule::Nearest::kPreferFloor};
  if (reading == 2) plan.rule.nearest = ResizeRule::Nearest::kFloor;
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
    if (is_given(2)) node.deviation("'scales' is given together with 'sizes', but has the wrong length and is ignored");
    apply_sizes(node, node.input_integers(3), chosen);
  } else if (!chosen.empty() || is_given(2)) {
    require(is_given(2), "one of 'scales' and 'sizes' must be given");
    apply_scales(node, plan.rule, node.input(2), chosen);
  }
  return plan;
}

}  // namespace assay
