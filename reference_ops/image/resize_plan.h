#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/image/resize_axis.h"

namespace assay {

// What a Resize or Upsample node of any version asks for.
struct ResizePlan {
  ResizeRule rule;
  std::vector<ResizeAxis> axes;
  std::string_view choice;  // which reading was taken, where ONNX allows several

  Shape output_shape() const;
};

ResizePlan plan_resize(const Node& node);

}  // namespace assay
