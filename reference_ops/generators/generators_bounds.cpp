#include <cmath>

#include "reference_ops/bounds/error_budget.h"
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

// Where there were draws, only the type and shape of the results are fixed.
void drawn(ErrorBudget& budget) {
  for (int i = 0; i < budget.node().input_count(); ++i) budget.uncertainty(i);
  if (!budget.met_unspecified()) return;
  budget.covers_unspecified();
  for (int i = 0; i < budget.node().output_count(); ++i) {
    budget.allow(i, make_scalar<double>(ElementType::kFloat64, INFINITY));
  }
}

const BoundRules kGenerators([](BoundRules& rules) {
  rules.exact({"Constant", "ConstantOfShape", "EyeLike", "OneHot"});
  rules.add({"Range"}, range);
  rules.add(
      {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial", "Dropout"},
      drawn);
});

}  // namespace
}  // namespace assay
