#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

void optimizer(Draft& draft) {
  const bool is_momentum = draft.op() == "Momentum";
  const int kinds = draft.op() == "Adam" ? 4 : 3;
  const int variables = draft.pick({1, 2});
  draft.parameter(0, draft.ordinary(draft.type(0), {}, 0.01, 0.5));
  draft.parameter(1, draft.ordinary(ElementType::kInt64, {}, 0, 3));
  for (int i = 0; i < variables; ++i) {
    const Shape shape = draft.shape();
    for (int kind = 0; kind < kinds; ++kind) {
      const bool holds_squares = !is_momentum && kind == kinds - 1;
      draft.fill(2 + kind * variables + i, kind == 1 ? draft.broadcastable(shape) : shape, holds_squares ? 0 : -4);
    }
  }
  draft.outputs(variables * (kinds - 1));
  for (const char* name : {"alpha", "beta", "decay_factor", "epsilon", "norm_coefficient", "norm_coefficient_post"}) {
    if (is_momentum || draft.vary()) draft.set(name, draft.random().real(0.05, 0.95));
  }
  draft.set("mode", draft.pick({"standard", "nesterov"}));
}

// A graph of one node has nothing to differentiate but that node's own inputs.
void gradient(Draft& draft) {
  if (!is_floating(draft.type(0))) Draft::skip();
  draft.fill(0, {});
  draft.fill(1, draft.shape());
  const bool both = draft.vary();
  using Names = std::vector<std::string>;
  draft.set("xs", both ? Names{"Inputs_0", "Inputs_1"} : Names{"Inputs_0"});
  if (!both) draft.set("zs", Names{"Inputs_1"});
  draft.set("y", "Inputs_0");
  draft.outputs(both ? 2 : 1);
}

const Recipes kTraining([](Recipes& recipes) {
  recipes.add(
      {"ai.onnx.preview.training.Adagrad", "ai.onnx.preview.training.Adam", "ai.onnx.preview.training.Momentum"},
      optimizer);
  recipes.add({"ai.onnx.preview.training.Gradient"}, gradient);
});

}  // namespace
}  // namespace assay
