#include "reference_ops/convolution/fused_conv.h"

#include "reference_ops/convolution/conv.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/fused_activation.h"

namespace assay {

Stages fused_conv_stages(const Node& node) {
  constexpr int kAddend = 3;
  Stages stages = {Stage{"Conv", 22, node.spec().attributes}.with_inputs(node, {0, 1, 2})};
  if (node.has_input(kAddend)) {
    const Shape shape = conv_geometry(node, node.input(0), node.input(1), nullptr).shape;
    require(broadcast_shapes(shape, node.input(kAddend).shape()) == shape, "input 'Z' has shape ",
            node.input(kAddend).shape(), ", but the convolution gives ", shape);
    stages.push_back(Stage{"Add", 14}.with_inputs(node, {kAddend}));
  }
  add_activation(node, stages);
  return stages;
}

namespace {

const Family kFusedConv("convolution", [](Registry& registry) {
  registry.add("com.microsoft.FusedConv", 1,
               [](Node& node) { node.output(run_stages(node, fused_conv_stages(node))); });
  registry.declare({"com.microsoft.FusedConv"}, {.step = activation_jumps, .kinked = true, .weights = {1, 2}});
});

}  // namespace
}  // namespace assay
