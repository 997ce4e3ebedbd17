#pragma once

#include <optional>

#include "reference_ops/base/tensor.h"
#include "reference_ops/primitives/convert.h"

namespace assay {

// An input of a fused operator, or one of its intermediate results, with the errors that it has gathered.
struct Tracked {
  // How far a backend's own value of each element may lie from ours. Both have the value's shape.
  struct Errors {
    Tensor worst, typical;
  };

  // As a scalar zero where there are no errors.
  Tensor worst() const { return errors ? errors->worst : make_scalar(ElementType::kFloat64, 0.0); }
  Tensor typical() const { return errors ? errors->typical : make_scalar(ElementType::kFloat64, 0.0); }

  Tensor value;
  std::optional<Errors> errors;  // only under a bound rule
  bool computed = false;         // false if the elements are those of inputs
};

// Applies `move`, which only rearranges the elements of its tensors or puts zeros among them, to values and errors.
template <class F, class... Operands>
Tracked moved(const F& move, const Operands&... operands) {
  Tracked result{move(operands.value...), std::nullopt, (operands.computed || ...)};
  if (!(operands.errors || ...)) return result;
  const auto part = [](const Tracked& x, Tensor Tracked::Errors::* which) {
    return x.errors ? *x.errors.*which : Tensor::zeros(ElementType::kFloat64, x.value.shape());
  };
  result.errors = {move(part(operands, &Tracked::Errors::worst)...),
                   move(part(operands, &Tracked::Errors::typical)...)};
  return result;
}

Tracked reshaped(const Tracked& x, const Shape& shape);
Tracked sliced(const Tracked& x, int64_t axis, int64_t start, int64_t count);
Tracked concatenated(const Tracked& a, const Tracked& b, int64_t axis);
// The rows of a table. `name` is that of the input which holds `rows`, for the message if one is out of range.
Tracked looked_up(const Tracked& table, const Ints& rows, std::string_view name);

}  // namespace assay
