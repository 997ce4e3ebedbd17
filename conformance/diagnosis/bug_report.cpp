#include "conformance/diagnosis/bug_report.h"

#include <onnx/onnx_pb.h>

#include "absl/strings/str_join.h"
#include "conformance/diagnosis/model_text.h"
#include "conformance/diagnosis/standalone_script.h"
#include "conformance/goldens/case_files.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/results/results.h"
#include "support/own_files.h"

namespace assay {
namespace {

constexpr int64_t kMostElementsShown = 256;
constexpr int kMostOperatorsNamed = 6;

std::string show_values(const NamedValues& values) {
  std::string shown;
  for (const auto& [name, value] : values) {
    shown += text(name, ": ", value);
    if (value.kind() == ValueKind::kTensor && is_numeric(value.element_type()) && value.tensor().size() > 0) {
      shown += text(" = ", list_elements(value.tensor(), kMostElementsShown),
                    value.tensor().size() > kMostElementsShown ? ", ..." : "");
    }
    shown += "\n";
  }
  return shown.empty() ? "none" : shown;
}

// Indented, which no text inside can end.
std::string section(std::string_view heading, std::string_view code) {
  std::string block = "    ";
  for (const char c : code) block += c == '\n' || c == '\r' ? "\n    " : std::string(1, c);
  return text("\n", heading, ":\n\n", block.substr(0, block.find_last_not_of(" \n") + 1), "\n");
}

std::string describe(const Reduction& reduction, const Dependence& dependence, const BackendOptions& backend) {
  std::vector<std::string> facts;
  if (dependence.is_intermittent) {
    facts.emplace_back("The failure is intermittent: the same model passed in a new process.");
  } else if (reduction.specimen.node_count() == 1) {
    facts.emplace_back("One node shows the fault, so it does not need fusion.");
  } else if (dependence.needs_fusion) {
    facts.emplace_back(
        *dependence.needs_fusion
            ? "The fault needs fusion: it disappears when the intermediate values are made graph outputs."
            : "The fault does not need fusion: it remains when the intermediate values are made graph outputs.");
  }
  if (dependence.goes_unoptimized && backend.backend == "onnxruntime")
    facts.push_back(
        text("It ", *dependence.goes_unoptimized ? "disappears" : "remains", " when the optimizer is switched off."));
  if (!reduction.specimen.earlier.empty())
    facts.push_back(text("It shows in run ", reduction.specimen.set_count(), " of one prepared model."));
  return facts.empty() ? "" : text("\n", absl::StrJoin(facts, " "), "\n");
}

}  // namespace

std::string failure_title(const Reduction& reduction) {
  std::vector<std::string> ops;
  for (const onnx::NodeProto& node : reduction.specimen.subject.model->graph().node()) {
    if (std::ranges::count(ops, node.op_type()) == 0) ops.push_back(node.op_type());
  }
  if (std::ssize(ops) > kMostOperatorsNamed) {
    const std::string more = text(std::ssize(ops) - kMostOperatorsNamed + 1, " more");
    ops.resize(kMostOperatorsNamed);
    ops.back() = more;
  }
  const std::string where = ops.empty() ? "a model without nodes" : absl::StrJoin(ops, ", ");
  const std::string when = reduction.specimen.earlier.empty() ? "" : " on a later run";
  const std::string cause = failure_cause(reduction.specimen, reduction.failure);
  switch (reduction.outcome()) {
    case Outcome::kMismatch:
      return text("Wrong ", cause, " from ", where, when);
    case Outcome::kRefused:
      return text("Refusal of ", where, when);
    case Outcome::kCrash:
      return text("Crash in ", where, when);
    case Outcome::kTimeout:
      return text("Hang in ", where, when);
    default:
      return text("Error in ", where, when);
  }
}

FileSet bug_report_files(const Reduction& reduction, const Dependence& dependence, const Worker& worker,
                         const BoundSettings& bounds) {
  const Specimen& specimen = reduction.specimen;
  const GoldenSettings settings{.bounds = bounds};
  std::vector<Golden> goldens;
  for (size_t set = 0; set < specimen.set_count(); ++set) {
    Subject one = specimen.subject;
    one.feeds = specimen.feeds(set);
    goldens.push_back(compute_golden(one, settings));
  }
  FileSet files = case_files(specimen.subject, goldens, settings);
  const ModelText model = ModelText::of(*specimen.subject.model);
  const std::string script = standalone_script(model, goldens, worker.options());

  const Greeting& greeting = worker.greeting();
  const std::string backend = text(greeting.name, greeting.version.empty() ? "" : " ", greeting.version,
                                   options_note(worker.options().settings));
  std::string report =
      text("# ", markdown_text(text(failure_title(reduction), " (", backend, ")")), "\n",
           section("The failure", text(backend, ": ", to_string(reduction.outcome()), ": ", reduction.message())),
           describe(reduction, dependence, worker.options()), section("The model", model.source));
  for (size_t set = 0; set < goldens.size(); ++set)
    report += section(goldens.size() == 1 ? "Its inputs" : text("The inputs of run ", set + 1),
                      show_values(goldens[set].inputs));
  const NamedValues& expected = goldens.back().outputs;
  report += section("The expected outputs", show_values(expected));
  if (reduction.outcome() == Outcome::kMismatch) {
    NamedValues actual;
    for (const Value& value : reduction.failure.reply.outputs)
      actual.emplace_back(actual.size() < expected.size() ? expected[actual.size()].first : "extra", value);
    report += section("The actual outputs", show_values(actual));
  }
  files["report.md"] = report + section("To reproduce it", script);
  files["model.txt"] = model.source;
  files["reproduce.py"] = signed_text(script);
  return files;
}

}  // namespace assay
