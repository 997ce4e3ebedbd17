#include "reference_ops/bounds/error_budget.h"

namespace assay {
namespace {

void conv(ErrorBudget& budget) {
  const Shape& weights = budget.node().input(1).shape();
  budget.sum_of_products({0, 1}, {2}, element_count(weights, 1, std::ssize(weights)));
}

const BoundRules kConvolution([](BoundRules& rules) { rules.add({"Conv"}, conv); });

}  // namespace
}  // namespace assay
