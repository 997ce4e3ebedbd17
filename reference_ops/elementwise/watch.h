#pragma once

#include <atomic>

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/map.h"

namespace assay {

// Looks out, in the same pass as a formula, for operands that call for a note or an error.
template <class Condition>
class Watch {
 public:
  explicit Watch(Condition condition) : condition_(condition) {}

  bool met() const { return met_; }

  // For a formula on blocks.
  template <class... In>
  void check(int64_t count, const In*... in) {
    const Condition condition = condition_;
    int64_t hits = 0;
    for (int64_t i = 0; i < count; ++i) hits += condition(in[i]...) ? 1 : 0;
    if (hits != 0) met_ = true;
  }

  // As `assay::map`.
  template <Arithmetic Out, Arithmetic... In, class F, class... Tensors>
  Tensor map(Tensor result, const F& formula, const Tensors&... operands) {
    return map_watching<Out, In...>(std::move(result), formula, condition_, [this] { met_ = true; }, operands...);
  }

 private:
  Condition condition_;
  std::atomic<bool> met_ = false;
};

// For kernels that are written once for integers and reals.
template <Arithmetic T>
constexpr bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// Hands over `formula` of each element of `x`. ONNX defines it by comparisons, which do not say what becomes of NaN.
template <Arithmetic T, class F>
void output_keeping_nan(Node& node, const Tensor& result, const F& formula, const Tensor& x) {
  Watch nan([](T value) { return is_nan(value); });
  node.output(nan.template map<T, T>(result, formula, x));
  if (nan.met()) node.unspecified("NaN stays NaN");
}

}  // namespace assay
