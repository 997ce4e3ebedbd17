#include "reference_ops/base/memory.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/image/resize_plan.h"
#include "reference_ops/interpolation/interpolation.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// The resampling of one axis.
struct Pass {
  int64_t axis;
  WeightedSums sums;
  bool only_picks = true;  // each position copies an element, or lies outside
  bool changes = false;
};

// Axes that shrink go first, which keeps the intermediate results small. The last axis, which cannot use vectors, is
// resampled when they are smallest.
std::vector<Pass> plan_passes(const ResizePlan& plan) {
  const auto shrinks = [&](int64_t axis) { return plan.axes[axis].output < plan.axes[axis].input; };
  Ints order = count_up(std::ssize(plan.axes));
  std::ranges::reverse(std::ranges::stable_partition(order, shrinks));
  std::vector<Pass> passes;
  for (const int64_t axis : order) {
    if (!plan.axes[axis].is_resizable) continue;
    Pass pass{axis, resize_sums(plan.rule, plan.axes[axis])};
    pass.changes = pass.sums.size() != plan.axes[axis].input;
    for (int64_t p = 0; p < pass.sums.size(); ++p) {
      const auto terms = pass.sums.terms(p);
      const bool picks = terms.size() == 1 && terms[0].weight == 1;
      pass.only_picks &= picks || terms.empty();
      pass.changes |= !picks || terms[0].source != p;
    }
    if (pass.changes) passes.push_back(std::move(pass));
  }
  return passes;
}

Tensor pick(const Tensor& x, const Pass& pass) {
  Ints positions(pass.sums.size());
  for (int64_t p = 0; p < pass.sums.size(); ++p) {
    if (!pass.sums.terms(p).empty()) positions[p] = pass.sums.terms(p)[0].source;
  }
  return take(x, pass.axis, positions);
}

// Overwrites the positions that lie outside the input along any axis.
void extrapolate(const Node& node, const std::vector<Pass>& passes, double value, Tensor& y) {
  const Ints strides = row_major_strides(y.shape());
  const Tensor fill = is_numeric(y.type()) ? make_scalar(y.storage(), value) : Tensor(y.type(), Shape{});
  const bool holds_value = is_floating(y.type()) || (is_numeric(y.type()) && element<double>(fill) == value);
  for (const Pass& pass : passes) {
    Shape slab = y.shape();
    slab[pass.axis] = 1;
    for (int64_t p = 0; p < pass.sums.size(); ++p) {
      if (!pass.sums.terms(p).empty()) continue;
      copy_box(slab, fill, {0, Ints(y.rank())}, y, {p * strides[pass.axis], strides});
      if (!holds_value) node.unspecified("an extrapolation value that the type lacks is cast; for strings it is empty");
    }
  }
}

Tensor resample(const Node& node, const std::vector<Pass>& passes, Tensor y, double extrapolation_value) {
  bool interpolated = false;
  for (const Pass& pass : passes) {
    if (pass.only_picks) {
      y = pick(y, pass);
      continue;
    }
    require(is_numeric(y.type()), "cannot interpolate between elements of type ", y.type());
    Shape shape = y.shape();
    shape[pass.axis] = pass.sums.size();
    const bool rounds_now = &pass == &passes.back() && is_floating(y.type());
    y = pass.sums.apply_along(
        rounds_now ? node.allocate(y.type(), shape) : Tensor(y.type(), ElementType::kFloat64, shape), y, pass.axis);
    interpolated = true;
  }
  if (interpolated && !is_floating(y.type())) {
    node.unspecified("interpolated integers are rounded to nearest and saturated");
    y = saturated_integers(y, [](double value) { return std::nearbyint(value); });
  }
  extrapolate(node, passes, extrapolation_value, y);
  return y;
}

void resize(Node& node) {
  const Tensor& x = node.input(0);
  const ResizePlan plan = plan_resize(node);
  if (!plan.choice.empty()) node.unspecified(plan.choice);
  if (std::ranges::any_of(plan.axes, &ResizeAxis::length_is_open))
    node.unspecified("a length is rounded to float32 before it is rounded down");
  const Shape shape = plan.output_shape();
  if (element_count(shape) == 0) return node.output(Tensor::like(x, shape));
  require(x.size() > 0, "cannot resize the empty shape ", x.shape(), " to ", shape);
  check_memory(element_count(shape), info(x.storage()).bytes);
  const std::vector<Pass> passes = plan_passes(plan);
  node.output(map_real_parts(x, [&](const Tensor& part, bool imaginary) {
    return resample(node, passes, part, imaginary ? 0 : node.real_or("extrapolation_value", 0));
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
