#include "conformance/hunt/findings.h"

#include <onnx/onnx_pb.h>

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "conformance/backends/transform_backend.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "support/digest.h"

namespace assay {
namespace {

constexpr size_t kLongestOperatorList = 100;
constexpr size_t kDigestLength = 6;
constexpr int kLongPattern = 5;

// The checker's many messages about an invalid model do not identify the rewrite that made it.
std::string cause_digest(const Reduction& reduction) {
  const std::string cause = failure_cause(reduction.specimen, reduction.failure);
  return sha256(cause.starts_with(kInvalidTransform) ? kInvalidTransform : root_of(cause)).substr(0, kDigestLength);
}

// The reduction has made everything float32 that could be.
std::string needed_type(const ModelOutline& outline) {
  const auto has = [&](ElementType type) { return std::ranges::count(outline.types, type) > 0; };
  if (has(ElementType::kFloat32)) return "";
  if (has(ElementType::kFloat16) || has(ElementType::kBfloat16)) return "_16_bit";
  return has(ElementType::kFloat64) ? "_float64" : "";
}

// A fusion of many nodes can be wrong in many ways, and each must not hide the others.
std::string distinctions(const Reduction& reduction) {
  const auto& nodes = reduction.specimen.subject.model->graph().node();
  const auto length =
      std::ranges::count_if(nodes, [](const onnx::NodeProto& node) { return !is_stand_in(node.op_type()); });
  std::set<std::string> switches;
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_i() && length >= kLongPattern) switches.insert("_" + absl::AsciiStrToLower(attribute.name()));
    }
  }
  std::string marks = absl::StrJoin(switches, "");
  if (reduction.outcome() != Outcome::kMismatch || reduction.specimen.node_count() == 1) return marks;
  const std::string symptom = failure_cause(reduction.specimen, reduction.failure);
  if (symptom == "shape" || symptom == "type") return text(marks, "_wrong_", symptom);
  return marks + needed_type(reduction.specimen.subject.outline);
}

}  // namespace

Results HuntRecord::results() const {
  Results results = run;
  for (const auto& [name, finding] : findings) results.cases.push_back(finding.result);
  if (passed > 0) {
    CaseResult& rest = results.cases.emplace_back(CaseResult{{std::string(kPassingGraphs), "hunt"}});
    rest.outcome = Outcome::kPass;
    rest.notes = {text(passed, " of ", graphs, " graphs passed")};
  }
  if (judged == 0 && results.unfinished.empty()) results.unfinished = "no graph was judged";
  results.planned = std::ssize(results.cases);
  results.sort_cases();
  return results;
}

std::string finding_name(const Reduction& reduction) {
  const Specimen& specimen = reduction.specimen;
  const std::string outcome = text("test_", to_string(reduction.outcome()));
  if (!reduction.has_fewest_nodes) return outcome + "_unreduced";

  std::vector<std::string> ops = specimen.subject.outline.ops;
  const bool has_stand_in = !std::ranges::all_of(ops, is_stand_in) && std::erase_if(ops, is_stand_in) > 0;
  std::string listed = absl::AsciiStrToLower(absl::StrReplaceAll(absl::StrJoin(ops, "_"), {{".", "_"}}));
  if (listed.size() > kLongestOperatorList)
    listed = text(listed.substr(0, kLongestOperatorList), "_", sha256(listed).substr(0, kDigestLength));
  const bool repeats_operator = specimen.node_count() > 1 && ops.size() == 1 && !has_stand_in;
  const bool has_message = reduction.outcome() == Outcome::kError || reduction.outcome() == Outcome::kRefused;
  return text(outcome, "_", listed, has_stand_in && ops.size() == 1 ? "_any" : "", repeats_operator ? "_twice" : "",
              specimen.earlier.empty() ? "" : "_rerun", distinctions(reduction),
              has_message ? "_" + cause_digest(reduction) : "");
}

}  // namespace assay
