#include <cmath>
#include <limits>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/activation_formulas.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/watch.h"

// The activations that curve.
namespace assay {
namespace {

using In = std::span<const double>;
using Out = std::span<double>;

// Near zero a function may be a line plus a term too small for a double. Where the line hits a tie of a narrower type,
// as x / 2 does at every other subnormal, that term decides the rounding, so a stand-in for it is added.
struct NearZero {
  double from = 0;  // the open interval in which this holds
  double to = 0;
  double constant = 0;
  double slope = 0;
  double outward = 0;  // for a positive x, 1 if the term adds to the line's magnitude and -1 if it takes from it

  bool holds_at(double x) const { return (x > from) & (x < to) & (x != 0); }
  double operator()(double x) const {
    const double line = slope * x + constant;
    return std::fma(line, outward * std::copysign(0x1p-51, x), line);
  }
};

constexpr const char* kLimitNote = "the formula has no value at an infinity, so the result is its limit";
constexpr double kTiny = 0x1p-48;

// x / 2 + c x^2
NearZero half_x_plus_square(double c) {
  const double reach = kTiny / std::fabs(c);
  return c == 0 ? NearZero{} : NearZero{-reach, reach, -0.0, 0.5, std::copysign(1.0, c)};
}

// Whether ONNX's formula comes to infinity times zero, or over infinity, where we give its limit.
bool never(double) { return false; }
bool at_minus_infinity(double x) { return x == -std::numeric_limits<double>::infinity(); }
bool at_infinity(double x) { return std::isinf(x); }

template <bool (*kIndeterminate)(double) = never>
void activate(Node& node, FunctionRef<void(In, Out)> formula, NearZero near_zero = {}) {
  const Tensor result = allocate_real_result(node);
  const bool breaks_ties = result.storage() != ElementType::kFloat64 && near_zero.from < near_zero.to;
  Watch limit([](double x) { return kIndeterminate(x); });
  const auto block = [&](int64_t count, double* __restrict y, const double* x) {
    formula(In(x, count), Out(y, count));
    limit.check(count, x);
    if (!breaks_ties) return;
    const NearZero line = near_zero;
    int64_t near = 0;
    for (int64_t i = 0; i < count; ++i) near += line.holds_at(x[i]) ? 1 : 0;
    for (int64_t i = 0; i < count && near > 0; ++i) y[i] = line.holds_at(x[i]) ? line(x[i]) : y[i];
  };
  node.output(map_blocks<double, double>(result, block, node.input(0)));
  if (limit.met()) node.unspecified(kLimitNote);
}

template <double (*kFormula)(double)>
constexpr auto kOnEach = [](In x, Out y) {
  vectorized([=] {
    for (size_t i = 0; i < x.size(); ++i) y[i] = kFormula(x[i]);
  });
};

void sigmoid(Node& node) {
  // 1/2 + x/4 - x^3/48
  activate(node, [](In x, Out y) { formulas::sigmoid(x, y); }, {-0x1p-15, 0x1p-15, 0.5, 0.25, -1});
}

void softplus(Node& node) {
  activate(node, [](In x, Out y) { formulas::softplus(x, y); });
}
void softsign(Node& node) { activate<at_infinity>(node, kOnEach<formulas::softsign>); }
void mish(Node& node) {
  activate<at_minus_infinity>(node, [](In x, Out y) { formulas::mish(x, y); });
}

void hard_swish(Node& node) {
  activate<at_minus_infinity>(node, kOnEach<formulas::hard_swish>, half_x_plus_square(1.0 / 6));
}

auto gelu_formula(const Node& node) {
  const bool exact = node.choice_index("approximate", {"none", "tanh"}) == 0;
  return [=](In x, Out y) { exact ? formulas::gelu(x, y) : formulas::gelu_tanh(x, y); };
}

void gelu(Node& node) { activate<at_minus_infinity>(node, gelu_formula(node), half_x_plus_square(0.4)); }

void swish(Node& node) {
  const double alpha = node.real("alpha");
  const auto formula = [=](In x, Out y) { formulas::swish(x, y, alpha); };
  (alpha > 0 ? activate<at_minus_infinity> : activate<at_infinity>)(node, formula, half_x_plus_square(alpha / 4));
}

// formula(A) * B
void gate(Node& node, FunctionRef<void(In, Out)> formula, bool (*is_indeterminate)(double)) {
  const Tensor& a = node.input(0);
  const Tensor& b = node.input(1);
  require(a.shape() == b.shape(), "inputs 'A' and 'B' must have one shape, not ", a.shape(), " and ", b.shape());
  Watch limit([=](double x) { return std::isinf(x) && is_indeterminate(x); });
  const auto block = [&](int64_t count, double* __restrict y, const double* gates, const double* values) {
    formula(In(gates, count), Out(y, count));
    limit.check(count, gates);
    for (int64_t i = 0; i < count; ++i) y[i] *= values[i];
  };
  node.output(map_blocks<double, double, double>(allocate_real_result(node), block, a, b));
  if (limit.met()) node.unspecified(kLimitNote);
}

void swiglu(Node& node) {
  const double alpha = node.real("alpha");
  gate(node, [=](In x, Out y) { formulas::swish(x, y, alpha); }, alpha > 0 ? at_minus_infinity : at_infinity);
}

void geglu(Node& node) { gate(node, gelu_formula(node), at_minus_infinity); }

// Elu is Selu with a gamma of 1. The product of two float32 attributes is exact.
void selu(Node& node) {
  const double gamma = node.real_or("gamma", 1);
  const double scale = gamma * node.real("alpha");
  activate(node, [=](In x, Out y) { formulas::elu(x, y, scale, gamma); }, {-kTiny, 0, 0, scale, 1});
}

void celu(Node& node) {
  const double alpha = node.real("alpha");
  require(alpha != 0, "attribute 'alpha' is zero");
  activate(node, [=](In x, Out y) { formulas::celu(x, y, alpha); });
}

const Family kActivations("activations", [](Registry& registry) {
  registry.add("Sigmoid", 1, sigmoid);
  registry.add("Softplus", 1, softplus);
  registry.add("Softsign", 1, softsign);
  registry.add("Mish", 18, mish);
  registry.add("HardSwish", 14, hard_swish);
  registry.add("Gelu", 20, gelu);
  registry.add("Swish", 24, swish);
  registry.add("SwiGLU", 28, swiglu);
  registry.add("GeGLU", 29, geglu);
  registry.add("Elu", 1, selu);
  registry.add("Selu", 1, selu);
  registry.add("Celu", 12, celu);
  registry.declare({"Sigmoid", "Softplus", "Softsign", "Mish", "Gelu", "Swish", "SwiGLU", "GeGLU", "Celu"},
                   {.elementwise = true});
  registry.declare({"HardSwish", "Elu", "Selu"}, {.elementwise = true, .kinked = true});
});

}  // namespace
}  // namespace assay
