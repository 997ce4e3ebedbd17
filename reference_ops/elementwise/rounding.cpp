#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// A step, so its input is first rounded to its declared type: exported models compute sizes with these.
template <class F>
Kernel to_whole_number(F formula) {
  return [formula](Node& node) {
    const Tensor& x = node.input(0);
    if (is_integer(x.type())) return node.output(x);
    node.output(map<double, double>(allocate_real_result(node), formula, rounded(x)));
  };
}

const Family kRounding("rounding", [](Registry& registry) {
  registry.add("Floor", 1, to_whole_number([](double x) { return std::floor(x); }));
  registry.add("Ceil", 1, to_whole_number([](double x) { return std::ceil(x); }));
  registry.add("Round", 11, to_whole_number([](double x) { return std::nearbyint(x); }));
  registry.declare({"Floor", "Ceil", "Round"}, {.elementwise = true, .step = true});
});

}  // namespace
}  // namespace assay
