#include "reference_ops/bounds/open_elements.h"

namespace assay {
namespace {

void pad(ErrorBudget& budget) {
  budget.uncertainty(0);
  budget.uncertainty(2);
  // The default padding of float8e8m0 is open.
  lift_results(budget, [](double y) { return y == 0x1p-127; });
}

const BoundRules kMovement([](BoundRules& rules) {
  rules.exact({"Identity", "Shape", "Size", "Reshape", "Flatten", "Squeeze", "Unsqueeze"});
  rules.exact({"Transpose", "DepthToSpace", "SpaceToDepth", "ReverseSequence", "Expand", "Tile"});
  rules.exact({"Concat", "Split", "Slice", "CenterCropPad"});
  rules.add({"Pad"}, pad);
  rules.exact({"Gather", "GatherElements", "GatherND", "TensorScatter", "NonZero", "Compress", "Trilu"});
});

}  // namespace
}  // namespace assay
