#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/matrix_product.h"

namespace assay {
namespace {

void mat_mul(Node& node) {
  const Tensor& a = node.input(0);
  const Tensor& b = node.input(1);
  // A vector counts as a row on the left and a column on the right, and that axis is dropped from the result.
  const Tensor left = a.rank() == 1 ? a.reshaped({1, a.size()}) : a;
  const Tensor right = b.rank() == 1 ? b.reshaped({b.size(), 1}) : b;
  Shape shape = matmul_shape(left.shape(), right.shape());
  const Tensor product = matmul(node.allocate(a.type(), shape), left, right);
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  node.output(product.reshaped(shape));
}

const Family kMatMul("matrix products", [](Registry& registry) { registry.add("MatMul", 1, mat_mul); });

}  // namespace
}  // namespace assay
