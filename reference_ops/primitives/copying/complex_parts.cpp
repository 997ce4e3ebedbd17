#include "reference_ops/primitives/copying/complex_parts.h"

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

Tensor reinterpreted(const Tensor& tensor, ElementType type, Shape shape) {
  return {type, std::move(shape), tensor.bytes(), std::make_shared<Tensor>(tensor)};
}

}  // namespace

Tensor as_real_pairs(const Tensor& x) {
  const ElementType real = x.type() == ElementType::kComplex64 ? ElementType::kFloat32 : ElementType::kFloat64;
  return reinterpreted(x, real, joined(x.shape(), {2}));
}

Tensor as_complex(const Tensor& pairs) {
  const ElementType type = pairs.type() == ElementType::kFloat32 ? ElementType::kComplex64 : ElementType::kComplex128;
  return reinterpreted(rounded(pairs), type, {pairs.shape().begin(), pairs.shape().end() - 1});
}

Tensor map_real_parts(const Tensor& x, FunctionRef<Tensor(const Tensor&, bool)> linear_map) {
  if (info(x.type()).kind != TypeKind::kComplex) return linear_map(x, false);
  std::vector<Tensor> parts;
  for (const int part : {0, 1}) {
    parts.push_back(rounded(linear_map(slice_axis(as_real_pairs(x), -1, part, 1).reshaped(x.shape()), part == 1)));
  }
  return as_complex(stack(parts, -1));
}

}  // namespace assay
