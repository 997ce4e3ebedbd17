#include "conformance/hunt/known_causes.h"

#include "conformance/diagnosis/failure_cause.h"
#include "conformance/diagnosis/model_edits.h"

namespace assay {
namespace {

// Each node of a lone operator, or else all the nodes of those operators if they are as many as the fault had.
std::vector<std::vector<int>> parts_like(const onnx::GraphProto& graph, const std::set<std::string>& ops, int nodes) {
  std::vector<int> positions;
  std::vector<std::vector<int>> singles;
  std::set<std::string> present;
  for (int position = 0; position < graph.node_size(); ++position) {
    if (!ops.contains(graph.node(position).op_type())) continue;
    positions.push_back(position);
    singles.push_back({position});
    present.insert(graph.node(position).op_type());
  }
  if (nodes == 1) return singles;
  if (present != ops || std::ssize(positions) < nodes) return {};
  return {positions};
}

}  // namespace

void KnownCauses::remember(const Specimen& whole, const SpecimenTrial& trial, const Reduction& reduction,
                           const std::string& name) {
  // A mismatch has no message that would identify its cause.
  if (trial.outcome() == Outcome::kMismatch || !reduction.has_fewest_nodes) return;
  const Specimen& found = reduction.as_found();
  Known known{found.node_count(), {}, name};
  for (const onnx::NodeProto& node : found.subject.model->graph().node()) known.ops.insert(node.op_type());
  const std::lock_guard lock(mutex_);
  by_cause_[{trial.outcome(), failure_cause(whole, trial)}].insert(std::move(known));
}

std::optional<KnownCauses::Match> KnownCauses::recognize(const Specimen& whole, const SpecimenTrial& trial,
                                                         Worker& worker, const BoundSettings& bounds) const {
  const std::pair cause(trial.outcome(), failure_cause(whole, trial));
  std::set<Known> suspects;
  if (const std::lock_guard lock(mutex_); by_cause_.contains(cause)) suspects = by_cause_.at(cause);

  std::optional<Feeds> values;
  for (const Known& known : suspects) {
    for (const std::vector<int>& positions : parts_like(whole.subject.model->graph(), known.ops, known.nodes)) {
      if (!values) values = all_values(whole.subject);
      Specimen part{extract_nodes(whole.subject, positions, *values)};
      const std::optional<Reply> reply = try_on_backend(part.subject, worker, bounds);
      if (reply && reply->outcome == cause.first && failure_cause(part, {*reply}) == cause.second)
        return Match{known.name, std::move(part)};
    }
  }
  return std::nullopt;
}

}  // namespace assay
