#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/watch.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

void neg(Node& node) {
  with_ring(node.input(0).type(), [&]<class T>() {
    node.output(map<T, T>(allocate_like_input(node), [](T x) { return -x; }, node.input(0)));
  });
}

void abs(Node& node) {
  const Tensor& x = node.input(0);
  if (is_floating(x.type())) {
    node.output(map<double, double>(allocate_like_input(node), [](double value) { return std::fabs(value); }, x));
  } else if (is_signed(x.type())) {
    const auto magnitude = [](int64_t value) { return value < 0 ? 0 - static_cast<uint64_t>(value) : value; };
    node.output(map<uint64_t, int64_t>(allocate_like_input(node), magnitude, x));
  } else {
    if (!is_numeric(x.type())) refuse_arithmetic(x.type());
    node.output(x);
  }
}

void sign(Node& node) {
  with_arithmetic(node.input(0).type(), [&]<class T>() {
    const auto formula = [](T x) { return is_nan(x) ? x : x > 0 ? T{1} : x == 0 ? T{0} : static_cast<T>(-1); };
    output_keeping_nan<T>(node, allocate_like_input(node), formula, rounded(node.input(0)));
  });
}

const Family kSign("arithmetic", [](Registry& registry) {
  registry.add("Neg", 1, neg);
  registry.add("Abs", 1, abs);
  registry.add("Sign", 9, sign);
  registry.declare({"Neg"}, {.elementwise = true});
  registry.declare({"Abs"}, {.elementwise = true, .kink_at_zero = true});
  registry.declare({"Sign"}, {.elementwise = true, .step = true});
});

}  // namespace
}  // namespace assay
