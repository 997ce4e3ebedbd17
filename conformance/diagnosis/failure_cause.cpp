#include "conformance/diagnosis/failure_cause.h"

#include <onnx/onnx_pb.h>
#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "conformance/backends/launch.h"
#include "conformance/diagnosis/declarations.h"
#include "conformance/diagnosis/model_edits.h"
#include "interpreter/common/status.h"
#include "manifests/audit/causes.h"

namespace assay {
namespace {

std::string symptom_of(const SpecimenTrial& trial) {
  const size_t output = trial.judgement.output;
  if (trial.reply.outputs.size() != trial.expected.size() || output >= trial.expected.size()) return "shape";
  const Value& got = trial.reply.outputs[output];
  const Value& expected = trial.expected[output];
  if (got.kind() != expected.kind() || got.element_type() != expected.element_type()) return "type";
  if (got.kind() == ValueKind::kTensor && got.tensor().shape() != expected.tensor().shape()) return "shape";
  return has_nonfinite(got) != has_nonfinite(expected) ? "NaN or infinity" : "values";
}

void add_names(const onnx::GraphProto& graph, std::set<std::string, std::less<>>& names) {
  for (const onnx::NodeProto& node : graph.node()) {
    names.insert(node.name());
    names.insert(node.input().begin(), node.input().end());
    names.insert(node.output().begin(), node.output().end());
    for (const onnx::AttributeProto& attribute : node.attribute()) add_names(attribute.g(), names);
  }
}

// A name may have gone since the backend copied it into one of its own, so any word with a digit counts as one.
std::string without_names(std::string_view message, const onnx::GraphProto& graph,
                          std::set<std::string, std::less<>> names) {
  add_names(graph, names);
  std::string plain;
  while (!message.empty()) {
    const auto end = std::ranges::find_if(message, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
    const std::string_view word = message.substr(0, std::max<size_t>(end - message.begin(), 1));
    const bool is_name = names.contains(word) || std::ranges::any_of(word, absl::ascii_isdigit);
    plain += is_name ? "0" : word;
    message.remove_prefix(word.size());
  }
  return plain;
}

std::string cause_without(const Specimen& specimen, const SpecimenTrial& trial, const std::vector<std::string>& words) {
  if (trial.outcome() == Outcome::kMismatch) return symptom_of(trial);
  const onnx::GraphProto& graph = specimen.subject.model->graph();
  std::string message = without_names(trial.reply.message, graph, {words.begin(), words.end()});
  // A long message is cut, and a shape's rank must not decide where.
  static const LazyRE2 kList = {R"(0(, ?0)+)"};
  RE2::GlobalReplace(&message, *kList, "0");
  std::string cause = message_shape(message);
  // A shape of any rank.
  static const LazyRE2 kNumbers = {R"([\[({] ?([N?][,x ]*)*[\])}]|N([,x ]+N)+)"};
  RE2::GlobalReplace(&cause, *kNumbers, "N");
  return cause;
}

// Whether the failure has gone. Another failure tells nothing.
std::optional<bool> is_gone(const SpecimenTrial& trial, Outcome failure) {
  if (trial.outcome() != Outcome::kPass && trial.outcome() != failure) return std::nullopt;
  return trial.outcome() == Outcome::kPass;
}

Specimen with_values_exposed(const Specimen& specimen, const ReferenceRun& reference) {
  Specimen exposed{editable_copy(specimen.subject), specimen.earlier};
  onnx::GraphProto& graph = *exposed.subject.model->mutable_graph();
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (!name.empty() && std::ranges::count(specimen.subject.outline.outputs, name, &ValueInfo::name) == 0)
        graph.add_output()->set_name(name);
    }
  }
  graph.clear_value_info();
  Declarations(specimen, reference).declare_results(exposed, reference);
  return exposed;
}

}  // namespace

std::string failure_cause(const Specimen& specimen, const SpecimenTrial& trial) {
  return cause_without(specimen, trial, {});
}

std::string cause_for_any_operator(const Specimen& specimen, const SpecimenTrial& trial) {
  return cause_without(specimen, trial, specimen.subject.outline.ops);
}

std::string_view root_of(std::string_view cause) {
  constexpr size_t kShortestClause = 24;
  if (cause.size() <= kShortestClause) return cause;
  const size_t colon = cause.rfind(": ", cause.size() - kShortestClause);
  return colon == std::string_view::npos ? cause : cause.substr(colon + 2);
}

Dependence DependenceProbe::of(const Specimen& specimen, Outcome failure) {
  Dependence dependence;
  // What cannot be tried stays unknown.
  guarded([&] {
    const ReferenceRun reference(specimen);
    if (is_transform(worker_.options())) dependence.goes_unoptimized = true;
    if (const std::optional<BackendOptions> options = without_optimizer(worker_.options())) {
      if (!unoptimized_) unoptimized_.emplace(*options);
      dependence.goes_unoptimized = is_gone(try_specimen(specimen, reference, *unoptimized_, settings_), failure);
    }
    if (specimen.node_count() == 1) {
      dependence.needs_fusion = false;
    } else {
      const Specimen exposed = with_values_exposed(specimen, reference);
      dependence.needs_fusion = is_gone(try_specimen(exposed, ReferenceRun(exposed), worker_, settings_), failure);
    }
    // A read of uninitialized memory may go with any change, so a change is credited only if the failure is steady.
    const bool has_gone = dependence.needs_fusion == true || (unoptimized_ && dependence.goes_unoptimized == true);
    if (!has_gone) return;
    Worker control(worker_.options());
    if (is_gone(try_specimen(specimen, reference, control, settings_), failure) == true)
      dependence = {.is_intermittent = true};
  }).IgnoreError();
  return dependence;
}

}  // namespace assay
