#include <algorithm>
#include <cmath>
#include <utility>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/activation_formulas.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/watch.h"
#include "reference_ops/primitives/convert.h"

// The activations that are made of straight lines.
namespace assay {
namespace {

void relu(Node& node) {
  with_arithmetic(node.input(0).type(), [&]<class T>() {
    output_keeping_nan<T>(node, allocate_like_input(node), [](T x) { return formulas::relu(x); }, node.input(0));
  });
}

void leaky_relu(Node& node) {
  const auto formula = [alpha = node.real("alpha")](double x) { return formulas::leaky_relu(x, alpha); };
  node.output(map<double, double>(allocate_real_result(node), formula, node.input(0)));
}

// Before opset 7 a list of slopes has one for each channel. From then on it broadcasts as in numpy.
Tensor aligned_slope(const Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& slope = node.input(1);
  if (slope.size() == 1) {
    if (node.version() >= 7 && slope.rank() > x.rank()) node.deviation("the slope has more axes than the input");
    return slope.reshaped({});
  }
  if (slope.rank() != 1 || x.rank() < 3 || slope.size() != x.dim(1)) return slope;
  if (node.version() >= 7) {
    if (slope.size() == x.dim(-1)) return slope;
    node.deviation("the slope does not broadcast, and is taken as one value for each channel");
  }
  return slope.reshaped(joined(slope.shape(), Shape(x.rank() - 2, 1)));
}

void prelu(Node& node) {
  const Tensor& x = node.input(0);
  with_arithmetic(x.type(), [&]<class T>() {
    const auto formula = [](T value, T slope) {
      if constexpr (std::is_same_v<T, double>) {
        return formulas::leaky_relu(value, slope);
      } else {
        return static_cast<uint64_t>(value) * static_cast<uint64_t>(std::cmp_less(value, 0) ? slope : 1);
      }
    };
    node.output(map<decltype(formula(0, 0)), T, T>(allocate_like_input(node), formula, x, aligned_slope(node)));
  });
}

void hard_sigmoid(Node& node) {
  const auto formula = [alpha = node.real("alpha"), beta = node.real("beta")](double x) {
    return formulas::hard_sigmoid(x, alpha, beta);
  };
  output_keeping_nan<double>(node, allocate_real_result(node), formula, node.input(0));
}

// These two jump at a threshold, so the side is chosen by the value as its declared type holds it.

void thresholded_relu(Node& node) {
  const Tensor& x = node.input(0);
  const auto formula = [alpha = node.real("alpha")](double value, double held) { return held > alpha ? value : 0; };
  node.output(map<double, double, double>(allocate_real_result(node), formula, x, rounded(x)));
}

// Exact, where a double would lose the low bits of a 64-bit integer.
template <class T>
void shrink_integers(Node& node, double lambda, double bias) {
  __extension__ using Wide = __int128;
  require(!std::isnan(lambda) && std::fabs(bias) < 0x1p100, "attributes 'lambd' and 'bias' do not suit integers");
  const auto threshold = static_cast<Wide>(std::floor(std::clamp(lambda, -0x1p100, 0x1p100)));
  const auto floor_bias = static_cast<Wide>(std::floor(bias));
  const auto ceil_bias = static_cast<Wide>(std::ceil(bias));
  // A real sum lies between two integers, of which truncation takes the one nearer to zero.
  const auto truncated = [](Wide below, Wide above) { return below < 0 ? above : below; };
  const auto formula = [=](Wide x) -> Wide {
    if (x < -threshold) return truncated(x + floor_bias, x + ceil_bias);
    return x > threshold ? truncated(x - ceil_bias, x - floor_bias) : 0;
  };
  const ElementType type = node.input(0).type();
  Watch overflow([=, low = lowest_integer(type), high = largest_integer(type)](T x) {
    return formula(x) < low || formula(x) > high;
  });
  node.output(overflow.template map<uint64_t, T>(allocate_like_input(node), formula, node.input(0)));
  if (floor_bias != ceil_bias) node.unspecified("a fractional bias is added exactly, and the sum is truncated");
  if (overflow.met()) node.unspecified("a result outside the integer's range wraps");
}

void shrink(Node& node) {
  const Tensor& x = node.input(0);
  const double lambda = node.real("lambd");
  const double bias = node.real("bias");
  if (is_signed(x.type())) return shrink_integers<int64_t>(node, lambda, bias);
  if (is_integer(x.type())) return shrink_integers<uint64_t>(node, lambda, bias);
  const auto formula = [=](double value, double held) {
    return held < -lambda ? value + bias : held > lambda ? value - bias : 0;
  };
  node.output(map<double, double, double>(allocate_real_result(node), formula, x, rounded(x)));
}

const Family kRectifiers("activations", [](Registry& registry) {
  registry.add("Relu", 1, relu);
  registry.add("LeakyRelu", 1, leaky_relu);
  registry.add("PRelu", 1, prelu);
  registry.add("HardSigmoid", 1, hard_sigmoid);
  registry.add("ThresholdedRelu", 10, thresholded_relu);
  registry.add("Shrink", 9, shrink);
  registry.declare({"Relu"}, {.selects = {0}, .elementwise = true, .kink_at_zero = true});
  registry.declare({"LeakyRelu"}, {.elementwise = true, .kink_at_zero = true});
  registry.declare({"PRelu"}, {.elementwise = true, .kink_at_zero = true, .weights = {1}});
  registry.declare({"HardSigmoid"}, {.elementwise = true, .kinked = true});
  registry.declare({"ThresholdedRelu", "Shrink"}, {.elementwise = true, .step = true});
});

}  // namespace
}  // namespace assay
