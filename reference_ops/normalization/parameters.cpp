#include "reference_ops/normalization/parameters.h"

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

const Tensor& floating_input(const Node& node, int64_t least_rank) {
  const Tensor& x = node.input(0);
  require(is_floating(x.type()), "the input is ", x.type(), ", not a floating type");
  require(x.rank() >= least_rank, "the input has shape ", x.shape(), ", but needs a rank of ", least_rank, " or more");
  return x;
}

Array<const double> parameter(const Node& node, int input, const Shape& shape) {
  const Tensor& given = node.input(input);
  if (given.shape() != shape) {
    const std::string fault = text("input ", input, " has shape ", given.shape(), " where ", shape, " is expected");
    require(squeezed(given.shape()) == squeezed(shape), fault);
    node.deviation(fault);
  }
  return widen<double>(given);
}

ElementType stash_type(const Node& node) {
  const ElementType type = element_type_from_number(node.integer_or("stash_type", 1));
  require(is_floating(type), "attribute 'stash_type' is ", type, ", not a floating type");
  return type;
}

}  // namespace assay
