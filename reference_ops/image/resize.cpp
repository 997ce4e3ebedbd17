#include "reference_ops/base/memory.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/image/resize_plan.h"
#include "reference_ops/interpolation/interpolation.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/lanes/separable_sums.h"

namespace assay {
namespace {

// Overwrites the positions that lie outside the input along any axis.
void extrapolate(const Node& node, const std::vector<AxisSums>& axes, double value, Tensor& y) {
  const Ints strides = row_major_strides(y.shape());
  const Tensor fill = is_numeric(y.type()) ? make_scalar(y.storage(), value) : Tensor(y.type(), Shape{});
  const bool holds_value = is_floating(y.type()) || (is_numeric(y.type()) && element<double>(fill) == value);
  for (const auto& [axis, sums] : axes) {
    Shape slab = y.shape();
    slab[axis] = 1;
    for (int64_t p = 0; p < sums.size(); ++p) {
      if (!sums.terms(p).empty()) continue;
      copy_box(slab, fill, {0, Ints(y.rank())}, y, {p * strides[axis], strides});
      if (!holds_value)
        node.unspecified(
            "'extrapolation_value' is cast to the input's type, which cannot hold it exactly; strings get the empty "
            "string");
    }
  }
}

// Along each axis, an output element is a weighted sum of the input elements near its source coordinate.
Tensor resample(const Node& node, const std::vector<AxisSums>& axes, const Tensor& x, double extrapolation_value) {
  const bool mixes = !std::ranges::all_of(axes, &AxisSums::only_picks);
  require(!mixes || is_numeric(x.type()), "cannot interpolate between elements of type ", x.type());
  const bool is_real = is_floating(x.type());
  Tensor y = apply_separable(x, axes, is_real ? node.allocate(x.type(), {}).storage() : ElementType::kFloat64);
  if (mixes && !is_real) {
    node.unspecified("interpolated integers are rounded to nearest and saturated");
    y = saturated_integers(y, [](double value) { return std::nearbyint(value); });
  }
  extrapolate(node, axes, extrapolation_value, y);
  return y;
}

void resize(Node& node) {
  const Tensor& x = node.input(0);
  const ResizePlan plan = plan_resize(node);
  const Shape shape = plan.output_shape();
  if (element_count(shape) == 0) return node.output(Tensor::like(x, shape));
  require(x.size() > 0, "cannot resize the empty shape ", x.shape(), " to ", shape);
  check_memory(element_count(shape), info(x.storage()).bytes);
  std::vector<AxisSums> axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (plan.axes[axis].is_resizable) axes.push_back({axis, resize_sums(plan.rule, plan.axes[axis])});
  }
  node.output(map_real_parts(x, [&](const Tensor& part, bool imaginary) {
    return resample(node, axes, part, imaginary ? 0 : node.real_or("extrapolation_value", 0));
  }));
}

bool interpolates(const Node& node) { return node.string_or("mode", "nearest") != "nearest"; }

const Family kResize("resize", [](Registry& registry) {
  registry.add("Resize", 10, resize);
  registry.add("Upsample", 1, resize);
  registry.declare({"Resize", "Upsample"}, {.copies = {0}, .computes = interpolates, .shapes = {1, 2, 3}});
});

}  // namespace
}  // namespace assay
