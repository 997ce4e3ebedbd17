#pragma once

#include "reference_ops/primitives/map.h"

// The broadcast map on elements as they are stored, for formulas that need only their bits: selection, bitwise logic
// and wrapping arithmetic. Nothing is widened, so a vector holds up to eight times as many.
namespace assay {

// Calls `f.operator()<Word>()` with the unsigned type that is as wide as an element of `storage`.
template <class F>
decltype(auto) with_word(ElementType storage, const F& f) {
  if (!is_numeric(storage)) refuse_arithmetic(storage);
  const int bytes = info(storage).bytes;
  if (bytes == 1) return f.template operator()<uint8_t>();
  if (bytes == 2) return f.template operator()<uint16_t>();
  if (bytes == 4) return f.template operator()<uint32_t>();
  return f.template operator()<uint64_t>();
}

// Calls `formula(in...)` for each element. Each type is the word of that tensor's storage.
template <class Out, class... In, class F, class... Tensors>
Tensor map_words(Tensor result, const F& formula, const Tensors&... operands) {
  require(info(result.storage()).bytes == sizeof(Out) && ((info(operands.storage()).bytes == sizeof(In)) && ...),
          "internal fault: elements read at the wrong width");
  const auto loop = [&formula](int64_t count, Out* __restrict out, const In*... in) {
    const F local = formula;
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Out>(local(in[i]...));
  };
  map_typed<Out, In...>(result, result.storage(), {{&operands, operands.storage()}...}, loop);
  return result;
}

}  // namespace assay
