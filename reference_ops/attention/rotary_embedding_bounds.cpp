#include "reference_ops/attention/rotation.h"

namespace assay {
namespace {

template <Tracked (*kRotate)(const Steps&)>
void rotary_embedding_rule(ErrorBudget& budget) {
  const Steps steps(budget);
  steps.allow(0, kRotate(steps));
  budget.covers_unspecified();
}

const BoundRules kRotaryEmbeddingBounds([](BoundRules& rules) {
  rules.add({"RotaryEmbedding"}, rotary_embedding_rule<rotary_embedding>);
  rules.add({"com.microsoft.RotaryEmbedding"}, rotary_embedding_rule<vendor_rotary_embedding>);
});

}  // namespace
}  // namespace assay
