#include "conformance/generation/draft.h"

namespace assay {
namespace {

void binary(Draft& draft) {
  const Shape shape = draft.shape();
  draft.fill(0, shape);
  draft.fill(1, draft.version() >= 7 ? draft.broadcastable(shape) : shape);
}

const Recipes kElementwise([](Recipes& recipes) { recipes.add({"Add", "Sub", "Mul"}, binary); });

}  // namespace
}  // namespace assay
