#include <functional>

#include "reference_ops/core/registry.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

template <class Operation>
void ring_operation(Node& node) {
  const BinaryOperands in = binary_operands(node);
  with_ring(in.a.type(), [&]<class T>() {
    node.output(map<T, T, T>(node.allocate(in.a.type(), in.shape), Operation(), in.a, in.b));
  });
}

const Family kArithmetic("arithmetic", [](Registry& registry) {
  registry.add("Add", 1, ring_operation<std::plus<>>);
  registry.add("Sub", 1, ring_operation<std::minus<>>);
  registry.add("Mul", 1, ring_operation<std::multiplies<>>);
});

}  // namespace
}  // namespace assay
