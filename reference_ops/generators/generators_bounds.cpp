#include <cmath>

#include "reference_ops/bounds/open_elements.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// ONNX's function body adds `delta` again and again, so element i may have been rounded i times.
void range(ErrorBudget& budget) {
  if (!is_floating(budget.node().input(0).type())) return;
  const double start = std::abs(budget.input(0)[0]);
  const double delta = std::abs(budget.input(2)[0]);
  const bool whole = start == std::trunc(start) && delta == std::trunc(delta);
  const Array<double> worst(budget.exact().shape());
  for (int64_t i = 1; i < worst.size(); ++i) {
    const double reach = start + i * delta;
    if (whole && reach * budget.unit() <= 1) continue;
    worst[i] = reach > budget.overflow() ? INFINITY : (i + 1) * budget.unit() * reach;
  }
  budget.allow(0, worst);
}

// The row of an index that no integer stands for is open.
void one_hot(ErrorBudget& budget) {
  const Node& node = budget.node();
  for (int i = 0; i < node.input_count(); ++i) budget.uncertainty(i);
  if (!budget.met_unspecified()) return;
  Shape shape = node.input(0).shape();
  shape.insert(shape.begin() + normalize_axis(node.integer("axis"), std::ssize(shape) + 1), 1);
  const Tensor open = bound_terms::each([](double index) { return !(std::fabs(index) < 0x1p63); }, node.input(0));
  budget.lift_demand(for_each_part(budget, open.reshaped(shape)));
  budget.covers_unspecified();
}

const BoundRules kGenerators([](BoundRules& rules) {
  rules.exact({"Constant", "ConstantOfShape", "EyeLike"});
  rules.add({"OneHot"}, one_hot);
  rules.add({"Range"}, range);
});

}  // namespace
}  // namespace assay
