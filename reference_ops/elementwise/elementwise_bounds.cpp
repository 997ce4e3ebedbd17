#include "reference_ops/bounds/error_budget.h"

namespace assay {
namespace {

const BoundRules kElementwise([](BoundRules& rules) {
  rules.add({"Add", "Sub", "Mul"}, [](ErrorBudget& budget) { budget.elementwise(0); });
});

}  // namespace
}  // namespace assay
