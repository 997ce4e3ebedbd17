#include "conformance/diagnosis/trial.h"

#include "conformance/backends/reference_limit.h"
#include "conformance/comparison/judgement.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/common/status.h"

namespace assay {

std::optional<Reply> try_on_backend(Subject& subject, Worker& worker, const BoundSettings& settings) {
  const absl::StatusOr<ModelBounds> bounds = guarded([&] {
    const TimeLimit limit = reference_limit(worker.options());
    return bound_model(*subject.model, subject.load({}), subject.feeds, settings);
  });
  if (!bounds.ok() || bounds->outputs().empty()) return std::nullopt;
  std::vector<Value> outputs;
  for (const BoundedOutput& output : bounds->outputs()) outputs.push_back(output.exact);
  declare_outputs(*subject.model, outputs);
  subject.outline = outline_of(*subject.model);

  Reply reply = worker.run(make_request(*subject.model, {}, subject.feeds));
  if (reply.outcome != Outcome::kPass) return reply;
  if (const std::optional<Mismatch> mismatch =
          judge_outputs(reply.outputs, *bounds, subject.outline.outputs).mismatch) {
    reply.outcome = Outcome::kMismatch;
    reply.message = mismatch->message;
  }
  return reply;
}

}  // namespace assay
