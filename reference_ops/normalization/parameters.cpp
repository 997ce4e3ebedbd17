#include "reference_ops/normalization/parameters.h"

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

Array<const double> parameter(const Node& node, int input, const Shape& shape) {
  const Tensor& given = node.input(input);
  if (given.shape() != shape) {
    const std::string fault = text("input ", input, " has shape ", given.shape(), ", but needs ", shape);
    require(squeezed(given.shape()) == squeezed(shape), fault);
    node.deviation(fault);
  }
  return widen<double>(given);
}

}  // namespace assay
