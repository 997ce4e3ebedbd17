#include <array>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

struct Range {
  double low = -4;
  double high = 4;
};

// Every bit of a narrow integer; 64-bit ones cross 2^32, and often share their upper half.
constexpr Range kManyBits = {-0x1p33, 0x1p33};

// Integers often span their type: vector code that compares or converts only part of a word is right on small ones.
Range range_for(Draft& draft, Range usual = {}) {
  return is_integer(draft.type(0)) && draft.random().chance() ? kManyBits : usual;
}

// Before opset 7 only B broadcasts, when asked to, as one element or as a run of A's axes.
Shape old_style_operand(Draft& draft, const Shape& full) {
  if (!draft.vary()) return full;
  draft.set("broadcast", 1);
  const int64_t rank = std::ssize(full);
  const int64_t length = draft.between(0, rank);
  const int64_t start = length > 0 && draft.vary() ? draft.between(0, rank - length) : rank - length;
  if (start + length < rank) draft.set("axis", start);
  return {full.begin() + start, full.begin() + start + length};
}

void two_operands(Draft& draft, Range a = {}, Range b = {}) {
  const Shape full = draft.shape();
  const bool old_style = draft.has_attribute("broadcast");
  // A keeps the full shape in a large or special case, which needs its many elements.
  const bool shrinks = !old_style && !draft.is(Flavour::kLarge) && !draft.is(Flavour::kSpecial) && draft.vary();
  draft.fill(0, shrinks ? draft.broadcastable(full) : full, a.low, a.high);
  draft.fill(1, old_style ? old_style_operand(draft, full) : draft.broadcastable(full), b.low, b.high);
}

template <Arithmetic T, class F>
void change_input(Draft& draft, int i, const F& change) {
  const Array<T> values(clone(draft.inputs()[i].value.tensor(), kStorageOf<T>));
  for (T& value : values) value = change(value);
  draft.input(i, rounded(values));
}

// Halves, so that operands are often equal and values often lie on a step.
void coarsen(Draft& draft, int i) {
  if (!is_floating(draft.type(i))) return;
  change_input<double>(draft, i,
                       [](double x) { return std::fabs(x) > 0.1 && std::fabs(x) < 8 ? std::round(2 * x) / 2 : x; });
}

void arithmetic(Draft& draft) {
  const Range range = range_for(draft);
  two_operands(draft, range, range);
}

void division(Draft& draft) {
  two_operands(draft, range_for(draft, {-100, 100}), {-9, 9});
  const bool real = is_floating(draft.type(0));
  if ((real && draft.version() < 28) || draft.vary()) draft.set("fmod", 1);
  if (real) return;
  // Zero has no quotient, and that of the lowest integer by -1 does not fit.
  const bool avoids_minus_one = draft.op() == "Div";
  change_input<int64_t>(draft, 1, [=](int64_t b) { return b == 0 || (b == -1 && avoids_minus_one) ? 3 : b; });
}

void power(Draft& draft) {
  const bool real_base = is_floating(draft.type(0));
  const bool whole = !is_floating(draft.type(1)) || draft.vary();
  two_operands(draft, {whole ? -4.0 : 0.0, 4}, {real_base ? -3.0 : 0.0, 4});
  if (!is_floating(draft.type(1)) && real_base) return;
  if (!is_floating(draft.type(1))) {
    change_input<int64_t>(draft, 1, [](int64_t y) { return y < 0 ? 2 : y; });
  } else if (draft.is(Flavour::kVaried) && draft.version() >= 7 && draft.vary()) {
    draft.parameter(1, make_scalar(ElementType::kFloat64, draft.pick({2.0, 3.0, 0.5, 1.0, 0.0})));
  } else {
    change_input<double>(draft, 1, [=](double y) { return !real_base && y < 0 ? 2 : whole ? std::round(y) : y; });
  }
}

void comparison(Draft& draft) {
  const Range range = range_for(draft, {-2, 2});
  two_operands(draft, range, range);
  coarsen(draft, 0);
  coarsen(draft, 1);
}

void bitwise(Draft& draft) { two_operands(draft, kManyBits, kManyBits); }

void bit_shift(Draft& draft) {
  const double width = info(draft.type(0)).bits;
  const bool any_amount = draft.version() >= 28 && draft.vary();
  two_operands(draft, kManyBits, any_amount ? Range{-4, width + 4} : Range{0, width - 1});
  draft.set("direction", draft.pick({"LEFT", "RIGHT"}));
}

void where(Draft& draft) {
  const Shape full = draft.shape();
  const int64_t whole = draft.between(0, 2);
  for (int i = 0; i < 3; ++i) draft.fill(i, i == whole ? full : draft.broadcastable(full));
}

void variadic(Draft& draft) {
  const Shape full = draft.shape();
  const int64_t count = draft.pick({2, 1, 3, 7});
  const int64_t whole = draft.between(0, count - 1);
  const Range range = range_for(draft);
  for (int i = 0; i < count; ++i) {
    draft.fill(i, i == whole || draft.version() < 8 ? full : draft.broadcastable(full), range.low, range.high);
  }
}

// A varied case draws from `wide`, which reaches the tails.
Recipe unary(Range usual, Range wide) {
  return [=](Draft& draft) {
    const Range range = draft.vary() ? wide : usual;
    draft.fill(0, draft.shape(), range.low, range.high);
  };
}

void step(Draft& draft) {
  const Range range = range_for(draft);
  draft.fill(0, draft.shape(), range.low, range.high);
  if (draft.vary()) coarsen(draft, 0);
}

void classification(Draft& draft) {
  draft.fill(0, draft.shape());
  change_input<double>(draft, 0, [&](double x) {
    return draft.random().chance() ? x : std::array<double, 3>{NAN, INFINITY, -INFINITY}[draft.between(0, 2)];
  });
  for (const char* flag : {"detect_negative", "detect_positive"}) {
    if (draft.vary()) draft.set(flag, 0);
  }
}

// Sets whichever of these attributes the operator has.
void activation(Draft& draft) {
  unary({}, {-30, 30})(draft);
  const bool real = is_floating(draft.type(0));
  if (draft.vary()) draft.set("alpha", draft.pick({0.5, 2.0, 0.3, 1.702, -0.75}));
  if (draft.vary()) draft.set("beta", draft.pick({0.6, 0.25, -0.1}));
  if (draft.vary()) draft.set("gamma", draft.pick({3.0, 0.7}));
  if (draft.vary()) draft.set("lambd", draft.pick({1.5, 2.0, 0.0}));
  if (draft.vary()) draft.set("bias", real ? draft.pick({1.5, 0.3, -1.0}) : 1.0);
  if (draft.vary()) draft.set("approximate", draft.pick({"tanh", "tanh", "none"}));
}

void gated(Draft& draft) {
  activation(draft);
  draft.fill(1, draft.inputs()[0].value.tensor().shape());
}

void biased_gelu(Draft& draft) {
  const Shape shape = draft.shape(1, 4);
  draft.fill(0, shape);
  if (draft.op() == "BiasGelu" || draft.vary())
    draft.parameter(1, draft.ordinary(draft.type(1), {shape.back()}, -2, 2));
}

void prelu(Draft& draft) {
  const Shape full = draft.shape();
  draft.fill(0, full);
  const Shape per_channel = full.size() >= 2 && draft.vary() ? Shape{full[1]} : Shape{1};
  draft.fill(1, draft.version() >= 7 ? draft.broadcastable(full) : per_channel, -2, 2);
}

void clip(Draft& draft) {
  const Range range = range_for(draft, {-6, 6});
  draft.fill(0, draft.shape(), range.low, range.high);
  const bool has_negatives = is_floating(draft.type(0)) || is_signed(draft.type(0));
  // Only the newest text says what bounds that cross mean.
  const bool crosses = draft.version() >= 13 && draft.vary() && draft.vary();
  const double low = draft.random().real(has_negatives ? -3 : 0, 2);
  const double high = draft.random().real(3, 5);
  if (!draft.vary()) draft.set("min", crosses ? high : low);
  if (!draft.vary()) draft.set("max", crosses ? low : high);
}

const Recipes kElementwise([](Recipes& recipes) {
  recipes.add({"Add", "Sub", "Mul", "And", "Or", "Xor"}, arithmetic);
  recipes.add({"Div", "Mod"}, division);
  recipes.add({"Pow"}, power);
  recipes.add({"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"}, comparison);
  recipes.add({"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, bitwise);
  recipes.add({"BitwiseNot"}, unary({}, kManyBits));
  recipes.add({"BitShift"}, bit_shift);
  recipes.add({"Where"}, where);
  recipes.add({"Max", "Min", "Sum", "Mean"}, variadic);
  recipes.add({"Floor", "Ceil", "Round", "Sign", "Abs", "Neg"}, step);
  recipes.add({"IsNaN", "IsInf"}, classification);
  recipes.add({"Sqrt", "Log"}, unary({0, 4}, {0, 1000}));
  recipes.add({"Log1p"}, unary({-1, 4}, {-1e-3, 1e-3}));
  recipes.add({"Expm1"}, unary({-12, 10}, {-1e-3, 1e-3}));
  recipes.add({"Acosh"}, unary({1, 4}, {1, 1000}));
  recipes.add({"Asin", "Acos", "Atanh"}, unary({-1, 1}, {-0.01, 0.01}));
  recipes.add({"Sin", "Cos", "Tan", "Atan", "Asinh", "Reciprocal"}, unary({}, {-1000, 1000}));
  recipes.add({"Exp", "Sinh", "Cosh", "Tanh", "Erf"}, unary({}, {-20, 20}));
  recipes.add({"Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "Gelu", "Sigmoid", "HardSigmoid",
               "HardSwish", "Swish", "Mish", "Softplus", "Softsign", "Shrink"},
              activation);
  recipes.add({"SwiGLU", "GeGLU"}, gated);
  recipes.add({"com.microsoft.Gelu", "com.microsoft.QuickGelu"}, activation);
  recipes.add({"com.microsoft.FastGelu", "com.microsoft.BiasGelu"}, biased_gelu);
  recipes.add({"PRelu"}, prelu);
  recipes.add({"Clip"}, clip);
});

}  // namespace
}  // namespace assay
