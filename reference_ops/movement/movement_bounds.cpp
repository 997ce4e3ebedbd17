#include "reference_ops/bounds/error_budget.h"

namespace assay {
namespace {

const BoundRules kMovement([](BoundRules& rules) {
  rules.exact({"Identity", "Shape", "Size", "Reshape", "Flatten", "Squeeze", "Unsqueeze"});
  rules.exact({"Transpose", "DepthToSpace", "SpaceToDepth", "ReverseSequence", "Expand", "Tile"});
  rules.exact({"Concat", "Split", "Slice", "Pad", "CenterCropPad"});
  rules.exact({"Gather", "GatherElements", "GatherND", "TensorScatter", "NonZero", "Compress", "Trilu"});
});

}  // namespace
}  // namespace assay
