#include "reference_ops/experts/mixture.h"

namespace assay {
namespace {

void mixture_rule(ErrorBudget& budget, const ExpertWeights& weights) {
  const Steps steps(budget);
  steps.allow(0, mix_experts(steps, weights));
  budget.covers_unspecified();
}

const BoundRules kExpertBounds([](BoundRules& rules) {
  rules.add({"com.microsoft.MoE"}, [](ErrorBudget& budget) { mixture_rule(budget, kPlainExperts); });
  rules.add({"com.microsoft.QMoE"}, [](ErrorBudget& budget) { mixture_rule(budget, kQuantizedExperts); });
});

}  // namespace
}  // namespace assay
