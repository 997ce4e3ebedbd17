#include "conformance/diagnosis/diff.h"

#include <onnx/onnx_pb.h>

#include "absl/strings/str_join.h"
#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/diff_json.h"
#include "conformance/diagnosis/dump.h"
#include "conformance/diagnosis/probe.h"
#include "conformance/reports/page.h"
#include "conformance/results/results.h"
#include "interpreter/common/status.h"
#include "support/folder_lock.h"
#include "support/own_files.h"

namespace assay {
namespace {

constexpr size_t kNamedInVerdict = 5;

std::string describe(const onnx::ModelProto& model, int position) {
  return text(node_name(model, position), " (", model.graph().node(position).op_type(), ")");
}

std::string verdict_of(const Diff& diff, const onnx::ModelProto& model) {
  const auto judged = std::ranges::count(diff.nodes, true, &NodeError::judged);
  const std::string scope = judged == std::ssize(diff.nodes) ? text(judged, " nodes")
                                                             : text(judged, " judged of ", diff.nodes.size(), " nodes");
  if (diff.faults.empty() && judged == 0) return text("Unjudged: no node could be judged (", scope, ")");
  if (diff.faults.empty()) return text("No fault: every difference is rounding (", scope, ")");
  std::vector<std::string> names;
  for (const Fault& fault : diff.faults) {
    if (names.size() == kNamedInVerdict) {
      names.emplace_back("...");
      break;
    }
    const auto append = [&](std::string* out, int position) { *out += describe(model, position); };
    names.push_back(text(absl::StrJoin(fault.positions, " + ", append), fault.only_when_hidden ? " when fused" : ""));
  }
  return text(diff.faults.size(), diff.faults.size() == 1 ? " fault" : " faults", " in ", scope, ": ",
              absl::StrJoin(names, ", "));
}

NodeJudge judge_of(const Subject& subject, const BoundSettings& settings, const BackendOptions& backend) {
  const TimeLimit limit = reference_limit(backend);
  return {subject, settings};
}

Diff diff_on_dump(const Subject& subject, const std::filesystem::path& folder, const NodeJudge& judge) {
  Diff diff = judge.judge(read_dump(folder, judge.computed_names()));
  diff.backend = folder;
  diff.verdict = verdict_of(diff, *subject.model);
  return diff;
}

}  // namespace

Diff diff_on_backend(const Subject& subject, Worker& worker, const BoundSettings& settings) {
  const NodeJudge judge = judge_of(subject, settings, worker.options());
  Probe probe(subject, judge, worker);
  const Feeds probed = probe.run(probe.candidates());
  Diff diff = judge.judge(probed);
  for (Fault& hidden : probe.find_hidden_faults(probed)) {
    // A group that holds a node already found faulty says nothing new.
    const auto is_member = [&](const Fault& known) {
      return std::ranges::count(hidden.positions, known.positions.front()) > 0;
    };
    if (std::ranges::none_of(diff.faults, is_member)) diff.faults.push_back(std::move(hidden));
  }
  // Errors that are each within a node's worst case may still be too large for the model.
  const Judgement whole = diff.faults.empty() ? probe.judge_plain_run() : Judgement();
  if (whole.mismatch && !judge.order().empty()) {
    diff.faults.push_back(
        {.positions = {judge.least_accurate(diff, probed)},
         .output = subject.outline.outputs[whole.output].name,
         .message = text("it is the least accurate node, and the model fails its bound: ", whole.mismatch->message),
         .map = whole.mismatch->map});
  }
  diff.backend = text(worker.greeting().name, " ", worker.greeting().version, options_note(worker.options().settings));
  diff.verdict = verdict_of(diff, *subject.model);
  return diff;
}

absl::StatusOr<Diff> run_diff(const DiffOptions& options) {
  return guarded([&] {
    SubjectOptions source = options.subject;
    // A dump was made from particular inputs, which no seed of ours can be assumed to give.
    if (options.dump.empty()) source.seed = source.seed.value_or(0);
    const FolderLock lock(options.out);
    throw_if_error(check_may_replace(options.out, {"diff.json", "index.html"}));
    // An earlier verdict must not pass for this one's.
    if (is_own_file(options.out / "diff.json")) remove_own_file(options.out / "index.html");
    remove_own_file(options.out / "diff.json");
    const Subject subject = Subject::open(source);
    Diff diff;
    if (options.dump.empty()) {
      Worker worker(options.backend);
      diff = diff_on_backend(subject, worker, options.bounds);
    } else {
      diff = diff_on_dump(subject, options.dump, judge_of(subject, options.bounds, options.backend));
    }
    const std::string json = diff_json(diff, subject);
    const std::string page =
        render_page(PageKind::kDiff, text(subject.name, " on ", diff.backend), diff.verdict, diff.is_clean(), json);
    throw_if_error(write_own_files({{options.out / "diff.json", json}, {options.out / "index.html", page}}));
    return diff;
  });
}

}  // namespace assay
