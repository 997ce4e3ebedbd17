#include "reference_ops/control_flow/condition.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

void branch(Node& node) {
  const Subgraph& then_branch = node.graph("then_branch");
  const Subgraph& else_branch = node.graph("else_branch");
  const int count = static_cast<int>(then_branch.outputs.size());
  require(std::ssize(else_branch.outputs) == count, "its branches have ", count, " and ", else_branch.outputs.size(),
          " outputs");
  if (node.output_count() < count)
    node.deviation("it has fewer outputs than its branches; their extra outputs are dropped");
  std::vector<Value> results = node.run(is_true(node.value(0)) ? then_branch : else_branch, {});
  for (int i = 0; i < count; ++i) node.output(i, std::move(results[i]));
}

const Family kIf("control flow", [](Registry& registry) {
  registry.add("If", 1, branch);
  registry.declare({"If"}, {.branches = true});
});

}  // namespace
}  // namespace assay
