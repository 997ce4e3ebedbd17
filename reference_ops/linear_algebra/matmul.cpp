#include "reference_ops/core/traits.h"
#include "reference_ops/linear_algebra/matmul_operands.h"

namespace assay {
namespace {

void mat_mul(Node& node) {
  const MatmulOperands in(node.input(0), node.input(1));
  node.output(matmul(node.allocate(in.left.type(), in.product_shape), in.left, in.right).reshaped(in.result_shape));
}

const Family kMatMul("matrix products", [](Registry& registry) {
  registry.add("MatMul", 1, mat_mul);
  registry.declare({"MatMul"}, {.weights = {1}});
});

}  // namespace
}  // namespace assay
