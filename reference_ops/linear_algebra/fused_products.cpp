#include "reference_ops/linear_algebra/fused_products.h"

#include <algorithm>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/fused_activation.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// A transposed batch lies between the matrix's two axes. A vector is its own transpose.
Stage::Operand arranged(const Node& node, int input, std::string_view name) {
  const Tensor& x = node.input(input);
  Ints order = count_up(x.rank());
  if (node.flag(text("transBatch", name))) {
    require(x.rank() >= 3, "attribute 'transBatch", name, "' is set, but shape ", x.shape(), " has no batch axis");
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  }
  if (node.flag(text("trans", name)) && x.rank() >= 2) std::swap(order.end()[-2], order.back());
  return {std::ranges::is_sorted(order) ? x : transpose(x, order), input};
}

const Family kFusedProducts("matrix products", [](Registry& registry) {
  registry.add("com.microsoft.FusedGemm", 1,
               [](Node& node) { node.output(run_stages(node, fused_gemm_stages(node))); });
  registry.add("com.microsoft.FusedMatMul", 1,
               [](Node& node) { node.output(run_stages(node, fused_mat_mul_stages(node))); });
  registry.declare({"com.microsoft.FusedGemm"}, {.step = activation_jumps, .kinked = true, .weights = {1, 2}});
  registry.declare({"com.microsoft.FusedMatMul"}, {.weights = {1}});
});

}  // namespace

Stages fused_gemm_stages(const Node& node) {
  Stages stages = {Stage{"Gemm", 13, node.spec().attributes}.with_inputs(node, {0, 1, 2})};
  add_activation(node, stages);
  return stages;
}

Stages fused_mat_mul_stages(const Node& node) {
  Stages stages = {{"MatMul", 13, {}, {arranged(node, 0, "A"), arranged(node, 1, "B")}}};
  if (node.real("alpha") != 1) stages.push_back(scaling(node.input(0).type(), node.real("alpha")));
  return stages;
}

}  // namespace assay
