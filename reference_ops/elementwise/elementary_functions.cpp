#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

Kernel elementary(void (*function)(const double*, double*, int64_t)) {
  return [function](Node& node) {
    const auto block = [=](int64_t count, double* y, const double* x) { function(x, y, count); };
    node.output(map_blocks<double, double>(allocate_real_result(node), block, node.input(0)));
  };
}

void sqrt(Node& node) {
  node.output(map<double, double>(allocate_real_result(node), [](double x) { return std::sqrt(x); }, node.input(0)));
}

const Family kElementaryFunctions("elementary functions", [](Registry& registry) {
  registry.add("Sqrt", 1, sqrt);
  registry.add("Exp", 1, elementary(math::exp));
  registry.add("Expm1", 29, elementary(math::expm1));
  registry.add("Log", 1, elementary(math::log));
  registry.add("Log1p", 29, elementary(math::log1p));
  registry.add("Erf", 9, elementary(math::erf));
  registry.add("Sin", 7, elementary(math::sin));
  registry.add("Cos", 7, elementary(math::cos));
  registry.add("Tan", 7, elementary(math::tan));
  registry.add("Asin", 7, elementary(math::asin));
  registry.add("Acos", 7, elementary(math::acos));
  registry.add("Atan", 7, elementary(math::atan));
  registry.add("Sinh", 9, elementary(math::sinh));
  registry.add("Cosh", 9, elementary(math::cosh));
  registry.add("Tanh", 1, elementary(math::tanh));
  registry.add("Asinh", 9, elementary(math::asinh));
  registry.add("Acosh", 9, elementary(math::acosh));
  registry.add("Atanh", 9, elementary(math::atanh));
  registry.declare({"Sqrt", "Exp", "Expm1", "Log", "Log1p", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh",
                    "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"},
                   {.elementwise = true});
});

}  // namespace
}  // namespace assay
