#include "conformance/diagnosis/specimen.h"

#include <onnx/onnx_pb.h>

#include <cmath>

#include "interpreter/common/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {

Specimen Specimen::of(Subject subject, std::vector<Feeds> data_sets) {
  subject.feeds = std::move(data_sets.back());
  data_sets.pop_back();
  return {std::move(subject), std::move(data_sets)};
}

void Specimen::end_with(size_t set) {
  if (set >= earlier.size()) return;
  subject.feeds = std::move(earlier[set]);
  earlier.resize(set);
}

int Specimen::node_count() const { return subject.model->graph().node_size(); }

bool Specimen::is_symbolic() const {
  return std::ranges::any_of(subject.outline.inputs, [](const ValueInfo& input) {
    return input.type.shape && std::ranges::any_of(*input.type.shape, [](const Dimension& d) { return d.size < 0; });
  });
}

ReferenceRun::ReferenceRun(const Specimen& specimen) : model(specimen.subject.load({})) {
  const RunOptions options{.outputs = model.value_names()};
  for (size_t set = 0; set < specimen.set_count(); ++set) {
    RunResult result = value_or_throw(model.run(specimen.feeds(set), options));
    for (const Note& note : result.notes) {
      is_degenerate |= note.kind == NoteKind::kUnspecified;
      bends_rules |= note.kind == NoteKind::kDeviation;
    }
    is_degenerate |= std::ranges::any_of(result.outputs, has_nonfinite);
    Feeds& named = values.emplace_back();
    for (size_t i = 0; i < options.outputs.size(); ++i) named[options.outputs[i]] = std::move(result.outputs[i]);
  }
}

}  // namespace assay
