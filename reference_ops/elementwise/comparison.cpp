#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"

// Each is a step, so it sees its operands as their declared types hold them.
namespace assay {
namespace {

template <class Relation>
void compare(Node& node) {
  const BinaryOperands in = binary_operands(node);
  with_arithmetic(in.a.type(), [&]<class T>() {
    node.output(map<uint64_t, T, T>(Tensor(ElementType::kBool, in.shape), Relation(), rounded(in.a), rounded(in.b)));
  });
}

void equal(Node& node) {
  if (node.input(0).type() != ElementType::kString) return compare<std::equal_to<>>(node);
  const BinaryOperands in = binary_operands(node);
  const Tensor a = broadcast_to(in.a, in.shape);
  const Tensor b = broadcast_to(in.b, in.shape);
  const Array<uint64_t> result(ElementType::kBool, in.shape);
  std::ranges::transform(a.strings(), b.strings(), result.begin(), std::equal_to());
  node.output(Tensor(result));
}

template <class F>
void classify(Node& node, const F& predicate) {
  const Tensor& x = node.input(0);
  node.output(map<uint64_t, double>(Tensor(ElementType::kBool, x.shape()), predicate, rounded(x)));
}

void find_nans(Node& node) {
  classify(node, [](double x) { return std::isnan(x); });
}

void is_inf(Node& node) {
  // Nothing equals NaN.
  const auto sought = [&](std::string_view flag) {
    return node.flag(flag) ? std::numeric_limits<double>::infinity() : NAN;
  };
  classify(node, [high = sought("detect_positive"), low = -sought("detect_negative")](double x) {
    return x == high || x == low;
  });
}

const Family kComparison("comparison", [](Registry& registry) {
  registry.add("Equal", 1, equal);
  registry.add("Less", 1, compare<std::less<>>);
  registry.add("Greater", 1, compare<std::greater<>>);
  registry.add("LessOrEqual", 12, compare<std::less_equal<>>);
  registry.add("GreaterOrEqual", 12, compare<std::greater_equal<>>);
  registry.add("IsNaN", 9, find_nans);
  registry.add("IsInf", 10, is_inf);
  registry.declare({"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "IsNaN", "IsInf"},
                   {.elementwise = true, .step = true});
});

}  // namespace
}  // namespace assay
