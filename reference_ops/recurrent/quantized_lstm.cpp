#include "reference_ops/recurrent/quantized_lstm.h"

#include <algorithm>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/quantization/dynamic.h"

namespace assay {
namespace {

// Codes [directions, inputs, gates * hidden], with parameters for each direction or for each of its columns.
Tensor weights_of(const Node& node, int input, int scale_input, std::string_view name) {
  const Tensor& codes = node.input(input);
  require(codes.rank() == 3, "input '", name, "' must have rank 3");
  const auto parameter = [&](int i) {
    const Tensor& given = node.input(i);
    const Shape per_direction = {codes.dim(0)}, per_column = {codes.dim(0), codes.dim(2)};
    require(given.shape() == per_direction || given.shape() == per_column, "a scale or zero point of '", name,
            "' has shape ", given.shape(), ", but needs ", per_direction, " or ", per_column);
    return given.reshaped({codes.dim(0), 1, given.rank() == 1 ? 1 : codes.dim(2)});
  };
  const Tensor values(node.input(0).type(), ElementType::kFloat64, codes.shape());
  return transpose(dequantize(values, codes, {parameter(scale_input), parameter(scale_input + 1)}), {0, 2, 1});
}

}  // namespace

RecurrentOperands dequantized_operands(const Node& node) {
  constexpr int kLengths = 4;
  const Tensor& x = node.input(0);
  require(x.rank() == 3, "input 'X' must have rank 3");
  // The steps that no sequence reaches take no part in the range.
  int64_t steps = x.dim(0);
  if (node.has_input(kLengths) && node.input(kLengths).size() > 0) {
    steps = std::clamp<int64_t>(std::ranges::max(to_integers(node.input(kLengths))), 0, steps);
  }
  const DynamicCodes used = quantize_dynamically(slice_axis(x, 0, 0, steps));
  if (!used.is_finite()) node.unspecified(kNonFiniteRange);
  return {concatenate({used.values(), slice_axis(x, 0, steps, x.dim(0) - steps)}, 0), weights_of(node, 1, 8, "W"),
          weights_of(node, 2, 10, "R")};
}

Tensor quantized_state(TimeStep& step) {
  const Tensor values = quantize_dynamically(step.states[0].declared_as(ElementType::kFloat32)).values();
  for (int64_t b = 0; b < step.batch; ++b) {
    if (!std::ranges::binary_search(step.running, b)) std::ranges::fill(TimeStep::row(step.states[0], b), 0);
  }
  return values;
}

}  // namespace assay
