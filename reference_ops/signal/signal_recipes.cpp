#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

void dft(Draft& draft) {
  Shape shape = draft.shape(draft.version() < 20 ? 2 : 1, 3);
  const int64_t rank = std::ssize(shape);
  const bool inverse = draft.vary();
  const bool one_sided = draft.vary();
  int64_t axis = draft.version() < 20 ? 1 : rank - 1;
  if (draft.vary()) {
    axis = draft.between(0, rank - 1);
    draft.set("axis", draft.vary() ? axis - rank - 1 : axis);
  }
  if (shape[axis] == 0) Draft::skip();
  shape[axis] += draft.between(1, 8);
  if (inverse) draft.set("inverse", 1);
  if (one_sided) draft.set("onesided", 1);
  if (draft.vary()) draft.set("dft_length", draft.between(1, 2 * shape[axis]));
  shape.push_back(one_sided ? 1 + inverse : draft.between(1, 2));
  draft.fill(0, shape);
}

void stft(Draft& draft) {
  const int64_t length = draft.is(Flavour::kLarge) ? draft.between(30, 70) : draft.between(2, 12);
  const int64_t batch = draft.is(Flavour::kEmpty) ? 0 : draft.size();
  const int64_t samples = length + draft.between(0, 30);
  const bool two_sided = draft.vary();
  draft.fill(0, {batch, samples, two_sided ? draft.between(1, 2) : 1});
  draft.set("frame_step", draft.between(1, 8));
  draft.set("onesided", two_sided ? 0 : 1);
  const bool windowed = draft.vary();
  if (windowed) draft.parameter(2, draft.ordinary(draft.type(2), {length}, 0, 1));
  if (!windowed || draft.vary()) draft.set("frame_length", length);
}

void output_type(Draft& draft) {
  if (!draft.is(Flavour::kPlain))
    draft.set("output_datatype", static_cast<int>(draft.vary() ? draft.output_type() : ElementType::kFloat32));
}

void window(Draft& draft) {
  if (draft.has_attribute("alpha")) {
    if (draft.is(Flavour::kEmpty)) Draft::skip();
    if (draft.vary()) draft.set("alpha", draft.pick({0.5, 25.0 / 46, 60.0}));
    if (draft.vary()) draft.set("beta", draft.pick({0.5, 21.0 / 46, -0.25}));
  }
  draft.set("size", draft.is(Flavour::kEmpty) ? 0 : draft.is(Flavour::kLarge) ? 401 : draft.between(2, 20));
  if (draft.vary()) draft.set("periodic", 0);
  output_type(draft);
}

void mel_weight_matrix(Draft& draft) {
  const int64_t sample_rate = draft.pick({16000, 8000, 44100});
  draft.set("num_mel_bins", draft.is(Flavour::kEmpty) ? 0 : 2 * draft.size());
  draft.set("dft_length", draft.is(Flavour::kLarge) ? 401 : draft.between(8, 64));
  draft.set("sample_rate", sample_rate);
  draft.set("lower_edge_hertz", Attribute(draft.pick({0.0, 20.0, 300.0})));
  draft.set("upper_edge_hertz", Attribute(draft.random().real(0.3, 0.48) * static_cast<double>(sample_rate)));
  output_type(draft);
}

const Recipes kSignal([](Recipes& recipes) {
  recipes.add({"DFT"}, dft);
  recipes.add({"STFT"}, stft);
  recipes.add({"HannWindow", "HammingWindow", "BlackmanWindow"}, window);
  recipes.add({"MelWeightMatrix"}, mel_weight_matrix);
});

}  // namespace
}  // namespace assay
