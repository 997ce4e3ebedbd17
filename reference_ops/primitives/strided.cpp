#include "reference_ops/primitives/strided.h"

namespace assay {

StridedWalk::StridedWalk(const Shape& shape, std::vector<Ints> strides) : strides_(std::move(strides)) {
  const bool empty = element_count(shape) == 0;
  for (size_t axis = 0; axis < shape.size() && !empty; ++axis) {
    if (shape[axis] == 1) continue;
    bool merges = !shape_.empty();
    for (const Ints& layout : strides_) merges = merges && layout[shape_.size() - 1] == layout[axis] * shape[axis];
    if (merges) {
      shape_.back() *= shape[axis];
    } else {
      shape_.push_back(shape[axis]);
    }
    for (Ints& layout : strides_) layout[shape_.size() - 1] = layout[axis];
  }
  if (shape_.empty()) {
    shape_.push_back(empty ? 0 : 1);
    for (Ints& layout : strides_) layout.assign(1, 1);
  }
  for (Ints& layout : strides_) layout.resize(shape_.size());
}

}  // namespace assay
