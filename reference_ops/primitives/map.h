#pragma once

#include <utility>

#include "reference_ops/base/function_ref.h"
#include "reference_ops/base/tensor.h"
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
template <Arithmetic Out, Arithmetic... In, class F, class... Tensors>
Tensor map_blocks(Tensor result, const F& formula, const Tensors&... operands) {
  const MapOperand list[] = {{&operands, kStorageOf<In>}...};
  map_untyped(result, kStorageOf<Out>, list, [&](int64_t count, void* out, const void* const* in) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      vectorized([&] { formula(count, static_cast<Out*>(out), static_cast<const In*>(in[kIndex])...); });
    }(std::index_sequence_for<In...>());
  });
  return result;
}

// Calls `formula(in...)` for each element: `map<double, double, double>(result, std::plus(), a, b)`.
template <Arithmetic Out, Arithmetic... In, class F, class... Tensors>
Tensor map(Tensor result, const F& formula, const Tensors&... operands) {
  const auto loop = [&formula](int64_t count, Out* __restrict out, const In*... in) {
    const F local = formula;  // what it captures then stays in registers
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Out>(local(in[i]...));
  };
  return map_blocks<Out, In...>(std::move(result), loop, operands...);
}

}  // namespace assay
