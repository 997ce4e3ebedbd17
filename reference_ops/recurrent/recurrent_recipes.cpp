#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

void activations(Draft& draft, int64_t count) {
  struct Function {
    const char* name;
    int parameters;
  };
  std::vector<std::string> names;
  std::vector<double> alphas, betas;
  for (int64_t i = 0; i < count; ++i) {
    const auto function = draft.pick<Function>({{"Relu", 0},
                                                {"Tanh", 0},
                                                {"Sigmoid", 0},
                                                {"Softsign", 0},
                                                {"Softplus", 0},
                                                {"LeakyRelu", 1},
                                                {"ThresholdedRelu", 1},
                                                {"Elu", 1},
                                                {"Affine", 2},
                                                {"ScaledTanh", 2},
                                                {"HardSigmoid", 2}});
    names.emplace_back(function.name);
    if (function.parameters > 0) alphas.push_back(draft.random().real(0.1, 0.6));
    if (function.parameters > 1) betas.push_back(draft.random().real(0.2, 0.8));
  }
  draft.set("activations", names);
  if (!alphas.empty()) draft.set("activation_alpha", alphas);
  if (!betas.empty()) draft.set("activation_beta", betas);
}

template <int64_t kGates, int64_t kFunctions>
void recurrent(Draft& draft) {
  const std::string direction = draft.pick({"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const int64_t steps = draft.is(Flavour::kLowRank) ? 1 : draft.between(2, 5);
  const int64_t batch = draft.is(Flavour::kEmpty) ? 0 : draft.size();
  const int64_t width = draft.size();
  const int64_t hidden = draft.size();
  const bool batch_first = draft.has_attribute("layout") && draft.pick({false, false, true});
  draft.set("hidden_size", hidden);
  if (direction != "forward" || draft.version() == 1) draft.set("direction", direction);
  if (batch_first) draft.set("layout", 1);
  if (draft.vary()) activations(draft, directions * kFunctions);
  if (draft.pick({false, false, true})) draft.set("clip", Attribute(0.7));
  if (draft.vary()) draft.set("linear_before_reset", 1);
  if (draft.pick({false, false, false, false, true})) draft.set("input_forget", 1);
  draft.set("output_sequence", 1);

  const auto weights = [&](int i, const Shape& shape) {
    draft.input(i, draft.ordinary(draft.type(i), shape, -0.5, 0.5));
  };
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  draft.fill(0, batch_first ? Shape{batch, steps, width} : Shape{steps, batch, width}, -1, 1);
  weights(1, {directions, kGates * hidden, width});
  weights(2, {directions, kGates * hidden, hidden});
  if (draft.vary()) weights(3, {directions, 2 * kGates * hidden});
  if (draft.vary()) draft.parameter(4, draft.ordinary(draft.type(4), {batch}, 1, static_cast<double>(steps)));
  if (draft.vary()) weights(5, state);
  if (draft.has_input("initial_c") && draft.vary()) weights(6, state);
  if (draft.has_input("P") && draft.vary()) weights(7, {directions, 3 * hidden});
  draft.outputs(draft.max_outputs() - (draft.version() >= 3 && draft.vary() ? 1 : 0));
}

// onnxruntime takes one zero point for all of a direction's weights, which must be 0 if they are signed.
void quantized_lstm(Draft& draft) {
  recurrent<4, 3>(draft);
  for (const int input : {1, 2}) {
    const Shape plain = draft.inputs()[input].value.tensor().shape();
    const Shape parameters = draft.vary() ? Shape{plain[0], plain[1]} : Shape{plain[0]};
    const ElementType type = draft.type(input);
    const double zero = is_signed(type) ? 0 : draft.between(120, 135);
    draft.parameter(input, draft.ordinary(type, {plain[0], plain[2], plain[1]}, -255, 255));
    draft.parameter(6 + 2 * input, draft.ordinary(draft.type(0), parameters, 0.002, 0.006));
    draft.parameter(7 + 2 * input, draft.ordinary(type, parameters, zero, zero));
  }
}

const Recipes kRecurrent([](Recipes& recipes) {
  recipes.add({"RNN"}, recurrent<1, 1>);
  recipes.add({"GRU"}, recurrent<3, 2>);
  recipes.add({"LSTM"}, recurrent<4, 3>);
  recipes.add({"com.microsoft.DynamicQuantizeLSTM"}, quantized_lstm);
});

}  // namespace
}  // namespace assay
