#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/image/resize_axis.h"

namespace assay {

// What a Resize or Upsample node of any version asks for.
struct ResizePlan {
  ResizeRule rule;
  std::vector<ResizeAxis> axes;

  Shape output_shape() const;
};

ResizePlan plan_resize(const Node& node);

}  // namespace assay
