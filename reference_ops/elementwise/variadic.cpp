#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/watch.h"

namespace assay {
namespace {

Shape common_shape(const Node& node) {
  Shape shape = node.input(0).shape();
  for (int i = 1; i < node.input_count(); ++i) {
    if (node.input(i).shape() == shape) continue;
    if (node.version() < 8) node.deviation("the shapes differ, but this version does not broadcast");
    shape = broadcast_shapes(shape, node.input(i).shape());
  }
  return shape;
}

// Combines the inputs from left to right by `step(result, so_far, next, is_last)`. Only the last step rounds.
template <Arithmetic T, class Step>
Tensor fold(const Node& node, const Step& step) {
  const Shape shape = common_shape(node);
  Tensor so_far = node.input(0);
  for (int i = 1; i < node.input_count(); ++i) {
    const bool is_last = i + 1 == node.input_count();
    const Tensor result = is_last ? node.allocate(so_far.type(), shape) : Tensor(so_far.type(), kStorageOf<T>, shape);
    so_far = step(result, so_far, node.input(i), is_last);
  }
  return so_far;
}

// As in IEEE 754's maximum and minimum: NaN wins, and +0 is greater than -0.
template <class Beats, Arithmetic T>
T winner(T a, T b) {
  if constexpr (std::is_same_v<T, double>) {
    if (a == b) return Beats()(std::bit_cast<int64_t>(a), std::bit_cast<int64_t>(b)) ? a : b;
  }
  return Beats()(a, b) || is_nan(a) ? a : b;
}

template <class Beats>
void extremum(Node& node) {
  with_arithmetic(node.input(0).type(), [&]<class T>() {
    Watch nan([](T a, T b) { return is_nan(a) != is_nan(b); });
    node.output(fold<T>(node, [&](const Tensor& result, const Tensor& a, const Tensor& b, bool) {
      return nan.template map<T, T, T>(result, [](T x, T y) { return winner<Beats>(x, y); }, a, b);
    }));
    if (nan.met()) node.unspecified("the result is NaN if any operand is NaN");
  });
}

// The sum of the inputs over `divisor`. Each is first multiplied by `scale`, a power of two that the end undoes.
Tensor scaled_sum(const Node& node, double divisor, double scale, bool& overflowed) {
  Watch overflow([](double a, double b) { return std::isinf(a + b) && !std::isinf(a) && !std::isinf(b); });
  double first_scale = scale;
  Tensor sum = fold<double>(node, [&](const Tensor& result, const Tensor& a, const Tensor& b, bool is_last) {
    const double by = is_last ? divisor * scale : 1;
    const auto step = [=, a_scale = std::exchange(first_scale, 1)](double x, double y) {
      return (x * a_scale + y * scale) / by;
    };
    if (by == 1 && scale == 1) return overflow.map<double, double, double>(result, std::plus(), a, b);
    return overflow.map<double, double, double>(result, step, a, b);
  });
  overflowed = overflow.met();
  return sum;
}

// A partial sum may overflow where the result does not. Scaling would cost subnormals their low bits, so it serves only
// the elements that need it.
Tensor sum_over(const Node& node, double divisor) {
  bool overflowed = false;
  Tensor plain = scaled_sum(node, divisor, 1, overflowed);
  if (!overflowed) return plain;
  const auto finite_one = [](double a, double b) { return std::isfinite(a) ? a : b; };
  return map<double, double, double>(Tensor::like(plain, plain.shape()), finite_one, plain,
                                     scaled_sum(node, divisor, 0x1p-32, overflowed));
}

void sum(Node& node) {
  const ElementType type = node.input(0).type();
  if (is_floating(type)) return node.output(sum_over(node, 1));
  if (!is_integer(type)) refuse_arithmetic(type);
  node.output(fold<uint64_t>(node, [](const Tensor& result, const Tensor& a, const Tensor& b, bool) {
    return map<uint64_t, uint64_t, uint64_t>(result, std::plus(), a, b);
  }));
}

void mean(Node& node) {
  const ElementType type = node.input(0).type();
  // A double holds the sum of narrower integers exactly, and their mean closely enough to truncate it.
  if (!is_floating(type) && !(is_integer(type) && info(type).bits <= 32))
    unsupported("the mean is not defined for ", type);
  if (is_integer(type)) node.unspecified("the mean of integers is truncated");
  node.output(sum_over(node, node.input_count()));
}

const Family kVariadic("variadic", [](Registry& registry) {
  registry.add("Max", 1, extremum<std::greater<>>);
  registry.add("Min", 1, extremum<std::less<>>);
  registry.add("Sum", 1, sum);
  registry.add("Mean", 1, mean);
  registry.declare({"Max", "Min"}, {.selects = InputSet::from(0), .elementwise = true});
  registry.declare({"Sum", "Mean"}, {.elementwise = true});
});

}  // namespace
}  // namespace assay
