#include "reference_ops/convolution/channels_last.h"
#include "reference_ops/core/stages.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

void nhwc_max_pool(Node& node) {
  const Stage pool = {"MaxPool", 12, node.spec().attributes, {{to_channels_first(node.input(0))}}};
  node.output(to_channels_last(run_stages(node, {pool})));
}

const Family kNhwcMaxPool("pooling", [](Registry& registry) {
  registry.add("com.microsoft.NhwcMaxPool", 1, nhwc_max_pool);
  registry.declare({"com.microsoft.NhwcMaxPool"}, {.selects = {0}});
});

}  // namespace
}  // namespace assay
