#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// Collects what a body gives on each iteration into one tensor, with the iterations along a new first axis.
class ScanOutput {
 public:
  // `declared` says what to give if there is no iteration.
  explicit ScanOutput(const ValueInfo& declared) : declared_(&declared) {}

  void append(const Tensor& item);
  Tensor finish(const Node& node) const;

 private:
  const ValueInfo* declared_;
  Tensor items_;  // with room to grow
  Shape item_shape_;
  int64_t count_ = 0;
};

}  // namespace assay
