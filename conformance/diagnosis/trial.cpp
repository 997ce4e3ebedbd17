#include "conformance/diagnosis/trial.h"

#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/common/status.h"

namespace assay {

bool has_same_bits(const Value& a, const Value& b) {
  return a.kind() == ValueKind::kTensor && b.kind() == a.kind() && has_same_bits(a.tensor(), b.tensor());
}

SpecimenTrial try_specimen(const Specimen& specimen, Worker& worker, DataSetJudge judge) {
  PreparedModel model(worker, *specimen.subject.model, file_for_backend(specimen.subject),
                      static_cast<int64_t>(specimen.set_count()));
  SpecimenTrial trial;
  for (size_t set = 0; set < specimen.set_count() && trial.outcome() == Outcome::kPass; ++set) {
    trial.data_set = set;
    trial.reply = model.run(specimen.feeds(set));
    if (trial.outcome() != Outcome::kPass) break;
    trial.judgement = judge(set, trial.reply.outputs);
    trial.was_judged |= trial.judgement.mismatch || trial.judgement.is_pass();
    if (!trial.judgement.mismatch) continue;
    trial.reply.outcome = Outcome::kMismatch;
    trial.reply.message = trial.judgement.mismatch->message;
  }
  return trial;
}

SpecimenTrial try_specimen(const Specimen& specimen, const ReferenceRun& reference, Worker& worker,
                           const BoundSettings& settings) {
  const std::vector<ValueInfo>& declared = specimen.subject.outline.outputs;
  bool is_unbounded = false;
  SpecimenTrial trial = try_specimen(specimen, worker, [&](size_t set, const std::vector<Value>& outputs) {
    const auto is_ours = [&](const Value& got, const ValueInfo& output) {
      return has_same_bits(got, reference.values[set].at(output.name));
    };
    // Bounds cost many runs.
    if (std::ranges::equal(outputs, declared, is_ours)) return Judgement();
    const absl::StatusOr<ModelBounds> bounds = guarded([&] {
      const TimeLimit limit = reference_limit(worker.options());
      return bound_model(*specimen.subject.model, reference.model, specimen.feeds(set), settings);
    });
    require(bounds.ok() || !worker.options().is_interrupted(), "the run was interrupted");
    is_unbounded |= !bounds.ok();
    return bounds.ok() ? judge_outputs(outputs, *bounds, declared) : Judgement();
  });
  if (is_unbounded && trial.outcome() == Outcome::kPass) trial.reply.outcome = Outcome::kUnjudged;
  for (const ValueInfo& output : declared) trial.expected.push_back(reference.values[trial.data_set].at(output.name));
  return trial;
}

std::optional<Reply> try_on_backend(Subject& subject, Worker& worker, const BoundSettings& settings) {
  Specimen specimen{subject};
  const absl::StatusOr<ReferenceRun> reference = guarded([&] {
    const TimeLimit limit = reference_limit(worker.options());
    return ReferenceRun(specimen);
  });
  if (!reference.ok() || reference->model.outputs().empty()) return std::nullopt;
  std::vector<Value> outputs;
  for (const ValueInfo& output : reference->model.outputs()) outputs.push_back(reference->values[0].at(output.name));
  declare_outputs(*subject.model, outputs);
  specimen.subject.outline = subject.outline = outline_of(*subject.model);
  return try_specimen(specimen, *reference, worker, settings).reply;
}

}  // namespace assay
