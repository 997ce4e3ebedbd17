#include "reference_ops/primitives/complex_parts.h"

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copy.h"

namespace assay {
namespace {

Tensor reinterpreted(const Tensor& tensor, ElementType type, Shape shape) {
  return {type, std::move(shape), tensor.bytes(), std::make_shared<Tensor>(tensor)};
}

}  // namespace

Tensor map_real_parts(const Tensor& x, FunctionRef<Tensor(const Tensor&, bool)> linear_map) {
  if (info(x.type()).kind != TypeKind::kComplex) return linear_map(x, false);
  const ElementType real = x.type() == ElementType::kComplex64 ? ElementType::kFloat32 : ElementType::kFloat64;
  const Tensor pairs = reinterpreted(x, real, {x.size(), 2});
  std::vector<Tensor> parts;
  for (const int part : {0, 1}) {
    parts.push_back(rounded(linear_map(slice_axis(pairs, 1, part, 1).reshaped(x.shape()), part == 1)));
  }
  return reinterpreted(stack(parts, -1), x.type(), parts.front().shape());
}

}  // namespace assay
