#pragma once

#include <initializer_list>
#include <type_traits>
#include <utility>

#include "reference_ops/base/function_ref.h"
#include "reference_ops/base/tensor.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"

// The broadcast map: widens operands a block at a time, applies a formula, and rounds the block into the result.
// Operands are broadcast to the result's shape. Formulas run on several threads at once.
namespace assay {

// The most elements in a block, for formulas that need scratch space.
inline constexpr int64_t kMapBlock = 512;

struct MapOperand {
  const Tensor* tensor;
  ElementType read_as;
};

void map_untyped(Tensor& result, ElementType computed_as, std::span<const MapOperand> operands,
                 FunctionRef<void(int64_t count, void* out, const void* const* in)> formula);

// Calls `formula(count, out, in...)` on blocks: `Out* out`, and a `const In*` for each operand. `out` overlaps no `in`.
template <class Out, class... In, class F>
void map_typed(Tensor& result, ElementType computed_as, std::initializer_list<MapOperand> operands, const F& formula) {
  map_untyped(result, computed_as, operands, [&](int64_t count, void* out, const void* const* in) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      vectorized([&] { formula(count, static_cast<Out*>(out), static_cast<const In*>(in[kIndex])...); });
    }(std::index_sequence_for<In...>());
  });
}

// The same, where each tensor is converted to or from its arithmetic type.
template <Arithmetic Out, Arithmetic... In, class F, class... Tensors>
Tensor map_blocks(Tensor result, const F& formula, const Tensors&... operands) {
  map_typed<Out, In...>(result, kStorageOf<Out>, {{&operands, kStorageOf<In>}...}, formula);
  return result;
}

// As `map`, and calls `on_hit()` for each block in which some element meets `condition(in...)`.
template <Arithmetic Out, Arithmetic... In, class F, class Condition, class OnHit, class... Tensors>
Tensor map_watching(Tensor result, const F& formula, const Condition& condition, const OnHit& on_hit,
                    const Tensors&... operands) {
  const auto loop = [&]<class Stored>(int64_t count, Stored* __restrict out, const auto*... in) {
    // What these copies capture stays in registers.
    const F local = formula;
    const Condition is_hit = condition;
    constexpr bool kIsFinal = std::is_same_v<Stored, float>;
    std::conditional_t<kIsFinal, int32_t, int64_t> hits = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto value = static_cast<Stored>(static_cast<Out>(local(static_cast<In>(in[i])...)));
      out[i] = kIsFinal ? with_one_nan(value) : value;
      hits += is_hit(static_cast<In>(in[i])...) ? 1 : 0;
    }
    if (hits != 0) on_hit();
  };
  // The commonest type is widened and rounded in registers, which saves two of three passes.
  if constexpr (std::is_same_v<Out, double> && (std::is_same_v<In, double> && ...)) {
    using enum ElementType;
    if (result.storage() == kFloat32 && ((operands.storage() == kFloat32) && ...)) {
      map_typed<float, std::conditional_t<true, float, In>...>(result, kFloat32, {{&operands, kFloat32}...}, loop);
      return result;
    }
  }
  return map_blocks<Out, In...>(std::move(result), loop, operands...);
}

// Calls `formula(in...)` for each element: `map<double, double, double>(result, std::plus(), a, b)`.
template <Arithmetic Out, Arithmetic... In, class F, class... Tensors>
Tensor map(Tensor result, const F& formula, const Tensors&... operands) {
  return map_watching<Out, In...>(std::move(result), formula, [](In...) { return false; }, [] {}, operands...);
}

}  // namespace assay
