#include <algorithm>
#include <cmath>

#include "reference_ops/convolution/conv.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/activation_formulas.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/matrices/convolve.h"

namespace assay {
namespace {

void silu(int64_t count, double* y, const double* x) { formulas::swish({x, x + count}, {y, y + count}); }

void causal_conv_with_state(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floating(x);
  require(x.rank() == 3 && w.rank() == 3 && w.dim(0) == x.dim(1) && w.dim(1) == 1 && w.dim(2) > 0, "weights of shape ",
          w.shape(), " do not fit an input of shape ", x.shape());
  const bool activates = node.choice_index("activation", {"none", "silu", "swish"}) > 0;
  const int64_t length = x.dim(2);
  const int64_t dilation = positive_integer(node, "dilation", 1);
  const int64_t carried = checked_multiply(w.dim(2) - 1, dilation);
  const Shape state_shape = {x.dim(0), x.dim(1), carried};
  const Tensor past = node.has_input(3) ? shaped_input(node, 3, "past_state", state_shape)
                                        : Tensor::zeros(x.type(), x.storage(), state_shape);

  const Tensor sequence = concatenate({past, x}, 2);
  const Window window{{{sequence.dim(2), w.dim(2), 1, carried > 0 ? dilation : 1, 0, 0, length}}};
  const Tensor result = node.allocate(x.type(), x.shape());
  const Tensor sums = convolve(activates ? Tensor(ElementType::kFloat64, x.shape()) : result, sequence, w,
                               bias_of(node, 2, x.dim(1)), window, x.dim(1));
  if (activates && std::ranges::count(widen<double>(sums), -INFINITY) > 0)
    node.unspecified("SiLU of minus infinity is its limit, 0");
  node.output(0, activates ? map_blocks<double, double>(result, silu, sums) : sums);
  node.output(1, slice_axis(sequence, 2, length, carried));
}

const Family kCausalConv("convolution", [](Registry& registry) {
  registry.add("CausalConvWithState", 27, causal_conv_with_state);
  registry.declare({"CausalConvWithState"}, {.weights = {1, 2}});
});

}  // namespace
}  // namespace assay
