#include "reference_ops/bounds/storage_rounding.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/map.h"

namespace assay {

double rounding_unit(ElementType type) { return ulp(type, 1) / 2; }

double smallest_normal(ElementType type) { return std::ldexp(1.0, info(type).min_exponent); }

Array<double> rounding_magnitudes(ErrorBudget& budget, int i) {
  const Tensor& x = budget.node().input(i);
  const std::optional<Array<double>>& uncertainty = budget.uncertainty(i);
  const auto raised = [unit = rounding_unit(x.type()), normal = smallest_normal(x.type())](double value, double delta) {
    return std::max({std::fabs(value), normal, delta / unit});
  };
  return Array<double>(map<double, double, double>(Tensor(x.type(), ElementType::kFloat64, x.shape()), raised, x,
                                                   uncertainty ? *uncertainty : Array<double>(Shape{})));
}

}  // namespace assay
