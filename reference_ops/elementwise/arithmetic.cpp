#include <functional>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/primitives/map_words.h"

namespace assay {
namespace {

template <class Operation>
void ring_operation(Node& node) {
  const auto [a, b, shape] = binary_operands(node);
  const Tensor result = node.allocate(a.type(), shape);
  if (is_floating(a.type())) return node.output(map<double, double, double>(result, Operation(), a, b));
  if (info(a.type()).bits < 8 || a.type() == ElementType::kBool) {
    return node.output(map<uint64_t, uint64_t, uint64_t>(result, Operation(), a, b));
  }
  with_word(a.type(), [&]<class Word>() {
    // Narrower words would be promoted to int, which may not overflow.
    using Unsigned = std::common_type_t<Word, unsigned>;
    const auto wrapping = [](Unsigned x, Unsigned y) { return Operation()(x, y); };
    node.output(map_words<Word, Word, Word>(result, wrapping, a, b));
  });
}

const Family kArithmetic("arithmetic", [](Registry& registry) {
  registry.add("Add", 1, ring_operation<std::plus<>>);
  registry.add("Sub", 1, ring_operation<std::minus<>>);
  registry.add("Mul", 1, ring_operation<std::multiplies<>>);
  registry.declare({"Add", "Sub", "Mul"}, {.elementwise = true});
});

}  // namespace
}  // namespace assay
