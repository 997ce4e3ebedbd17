#include <algorithm>
#include <cmath>

#include "reference_ops/core/registry.h"
#include "reference_ops/image/resize_axis.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copy.h"
#include "reference_ops/primitives/lanes.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

using Axes = std::vector<ResizeAxis>;

Axes unchanged_axes(const Tensor& x) {
  Axes axes;
  for (const int64_t size : x.shape()) axes.push_back({size, size});
  return axes;
}

Array<const double> real_list(const Tensor& list, std::string_view name, size_t count) {
  require(list.rank() == 1 && list.size() == count, "'", name, "' has shape ", list.shape(), ", but needs ", count,
          " values");
  return widen<double>(rounded(list));
}

void apply_scales(const Tensor& given, const Ints& chosen, Axes& axes) {
  const Array<const double> scales = real_list(given, "scales", chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    ResizeAxis& axis = axes[chosen[i]];
    require(scales[i] > 0 && std::isfinite(scales[i]), "the scale ", scales[i], " is not a positive number");
    const double exact = axis.input * (axis.end - axis.start) * scales[i];
    const double length = std::floor(exact < 0x1p24 ? round_to(ElementType::kFloat32, exact) : exact);
    require(length >= 0 && length < 0x1p62, "the scale ", scales[i], " gives a length of ", length);
    axis.output = static_cast<int64_t>(length);
    axis.scale_numerator = scales[i];
    axis.scale_is_given = true;
  }
}

void apply_sizes(const Node& node, const Ints& sizes, const Ints& chosen, Axes& axes) {
  enum class Policy { kStretch, kNotLarger, kNotSmaller };
  const auto policy = node.choice<Policy>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  require(sizes.size() == chosen.size(), "'sizes' is ", sizes, ", but needs ", chosen.size(), " values");
  element_count(sizes);
  size_t ruling = 0;
  const auto ratio = [&](size_t i) { return 1.0 * sizes[i] / axes[chosen[i]].input; };
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (policy == Policy::kNotLarger ? ratio(i) < ratio(ruling) : ratio(i) > ratio(ruling)) ruling = i;
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    const size_t from = policy == Policy::kStretch ? i : ruling;
    const int64_t base = axes[chosen[from]].input;
    ResizeAxis& axis = axes[chosen[i]];
    axis.scale_numerator = sizes[from];
    axis.scale_denominator = base;
    require(from == i || base > 0, "an empty input has no aspect ratio");
    axis.output = from == i ? sizes[i] : checked_add(checked_multiply(sizes[from], axis.input), base / 2) / base;
  }
}

// Resamples one axis. The result is stored unrounded.
Tensor interpolate(const Tensor& x, int64_t axis, const ResizeTaps& taps) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(taps.firsts) - 1;
  return map_lanes<double, double>(Tensor(x.type(), ElementType::kFloat64, shape), x, Lanes(x.shape(), axis),
                                   [&](int64_t, std::span<const double> in, std::span<double> out) {
                                     for (size_t p = 0; p < out.size(); ++p) {
                                       double total = -0.0;
                                       for (int64_t i = taps.firsts[p]; i < taps.firsts[p + 1]; ++i)
                                         total += taps.weights[i] * in[taps.sources[i]];
                                       out[p] = total;
                                     }
                                   });
}

Tensor pick_nearest(const Tensor& x, int64_t axis, const ResizeTaps& taps) {
  Ints positions(taps.firsts.size() - 1);
  for (size_t p = 0; p < positions.size(); ++p) {
    if (taps.firsts[p] < taps.firsts[p + 1]) positions[p] = taps.sources[taps.firsts[p]];
  }
  return take(x, axis, positions);
}

// Overwrites the positions that lie outside the input along any axis.
Tensor extrapolate(const Node& node, const Tensor& y, const std::vector<ResizeTaps>& taps) {
  Tensor result = clone(y, y.storage());
  const Ints strides = row_major_strides(y.shape());
  for (int64_t axis = 0; axis < y.rank(); ++axis) {
    Shape slab = y.shape();
    slab[axis] = 1;
    for (int64_t p = 0; p < y.dim(axis); ++p) {
      if (taps[axis].firsts[p] < taps[axis].firsts[p + 1]) continue;
      const Tensor fill = make_scalar(y.storage(), node.real("extrapolation_value"));
      copy_box(slab, fill, {0, Ints(y.rank())}, result, {p * strides[axis], strides});
    }
  }
  return result;
}

void resample(Node& node, const ResizeRule& rule, const Axes& axes) {
  Tensor y = node.input(0);
  Shape shape;
  for (const ResizeAxis& axis : axes) shape.push_back(axis.output);
  if (element_count(shape) == 0) return node.output(Tensor::like(y, shape));
  require(y.size() > 0, "cannot resize the empty shape ", y.shape(), " to ", shape);

  // Axes that shrink go first, which keeps the intermediate results small.
  Ints order = count_up(y.rank());
  std::ranges::reverse(order);
  std::ranges::stable_partition(order, [&](int64_t axis) { return axes[axis].output < axes[axis].input; });
  std::vector<ResizeTaps> taps(y.rank());
  for (const int64_t axis : order) {
    taps[axis] = resize_taps(rule, axes[axis]);
    const ResizeTaps& along = taps[axis];
    if (axes[axis].output == y.dim(axis) && along.sources == count_up(y.dim(axis)) &&
        along.firsts == count_up(y.dim(axis) + 1))
      continue;
    y = rule.mode == ResizeRule::Mode::kNearest ? pick_nearest(y, axis, along) : interpolate(y, axis, along);
  }
  if (rule.transform == ResizeRule::Transform::kCrop) y = extrapolate(node, y, taps);

  if (!is_floating(y.type()) && y.storage() != y.type()) {
    node.unspecified("interpolated integers are rounded to nearest and saturated");
    const double low = lowest_integer(y.type());
    const double high = std::nextafter(largest_integer(y.type()) + 1.0, 0);
    y = map<double, double>(
        Tensor(y.type(), shape), [=](double value) { return std::clamp(std::nearbyint(value), low, high); }, y);
  }
  node.output(y);
}

// The versions that have only scales, and do not say how they sample: they are read as onnxruntime reads them.
void resize_by_scales(Node& node, const Tensor& scales) {
  Axes axes = unchanged_axes(node.input(0));
  apply_scales(scales, count_up(std::ssize(axes)), axes);
  const bool linear = node.choice_index("mode", {"nearest", "linear", "bilinear"}) > 0;
  resample(node, {linear ? ResizeRule::Mode::kLinear : ResizeRule::Mode::kNearest}, axes);
}

void resize(Node& node) {
  const ResizeRule rule{
      node.choice<ResizeRule::Mode>("mode", {"nearest", "linear", "cubic"}),
      node.choice<ResizeRule::Transform>("coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                          "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}),
      node.choice<ResizeRule::Nearest>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      node.real("cubic_coeff_a"),
      node.flag("exclude_outside"),
      node.flag("antialias")};
  const Tensor& x = node.input(0);
  const Ints chosen = normalize_axes(node.integers_or("axes", count_up(x.rank())), x.rank());
  const auto is_given = [&](int i) { return node.has_input(i) && node.input(i).size() > 0; };

  Axes axes = unchanged_axes(x);
  if (rule.transform == ResizeRule::Transform::kCrop && is_given(1)) {
    const Array<const double> roi = real_list(node.input(1), "roi", 2 * chosen.size());
    for (size_t i = 0; i < chosen.size(); ++i)
      std::tie(axes[chosen[i]].start, axes[chosen[i]].end) = std::pair(roi[i], roi[chosen.size() + i]);
  }
  if (is_given(3)) {
    require(!is_given(2) || node.input(2).size() != chosen.size(), "only one of 'scales' and 'sizes' may be given");
    if (is_given(2)) node.deviation("'scales' is given beside 'sizes', but has the wrong length to mean anything");
    apply_sizes(node, node.input_integers(3), chosen, axes);
  } else if (!chosen.empty()) {
    require(is_given(2), "one of 'scales' and 'sizes' must be given");
    apply_scales(node.input(2), chosen, axes);
  }
  resample(node, rule, axes);
}

void resize_with_scales_input(Node& node) { resize_by_scales(node, node.input(1)); }

void upsample_with_scales_attribute(Node& node) {
  const std::vector<double> scales = node.version() == 1
                                         ? std::vector{1.0, 1.0, node.real("height_scale"), node.real("width_scale")}
                                         : node.reals("scales");
  resize_by_scales(node, make_tensor(ElementType::kFloat32, {std::ssize(scales)}, scales));
}

const Family kResize("resize", [](Registry& registry) {
  registry.add("Resize", 10, resize_with_scales_input);
  registry.add("Resize", 11, resize);
  registry.add("Upsample", 1, upsample_with_scales_attribute);
  registry.add("Upsample", 9, resize_with_scales_input);
});

}  // namespace
}  // namespace assay
