#include "reference_ops/control_flow/scan_output.h"

#include "reference_ops/primitives/copying/copy.h"

namespace assay {

void ScanOutput::append(const Tensor& item) {
  if (count_ == 0) {
    item_shape_ = item.shape();
    items_ = Tensor::like(item, {item.size()});
  }
  require(item.shape() == item_shape_, "scan output '", declared_->name, "' changes shape from ", item_shape_, " to ",
          item.shape());
  const int64_t used = count_++ * item.size();
  const ElementType storage = common_storage(items_, item);
  if (used + item.size() > items_.size() || storage != items_.storage()) {
    Tensor larger(item.type(), storage, {2 * used});
    copy_run(items_, 0, larger, 0, used);
    items_ = larger;
  }
  copy_run(item, 0, items_, used, item.size());
}

Tensor ScanOutput::finish(const Node& node) const {
  if (count_ > 0) return items_.part(0, joined({count_}, item_shape_));
  const ValueType& type = declared_->type;
  require(type.element_type != ElementType::kUndefined, "the body never ran, and does not declare the type of '",
          declared_->name, "'");
  Shape shape = {0};
  bool known = type.shape.has_value();
  for (const Dimension& dim : type.shape.value_or(std::vector<Dimension>())) {
    known &= dim.size >= 0;
    shape.push_back(std::max<int64_t>(dim.size, 0));
  }
  if (!known)
    node.unspecified("the body never ran, so a scan output has 0 for each dimension that it does not declare");
  return {type.element_type, shape};
}

}  // namespace assay
