#include "conformance/diagnosis/diff.h"

#include <onnx/defs/printer.h>

#include "absl/strings/str_join.h"
#include "conformance/diagnosis/dump.h"
#include "conformance/diagnosis/probe.h"
#include "conformance/installation.h"
#include "conformance/json.h"
#include "conformance/reports/page.h"
#include "conformance/results/journal.h"
#include "interpreter/status.h"
#include "support/files.h"

namespace assay {
namespace {

constexpr size_t kNamedInVerdict = 5;
constexpr size_t kLongestAttribute = 200;

std::string describe(const onnx::ModelProto& model, int position) {
  return text(node_name(model, position), " (", model.graph().node(position).op_type(), ")");
}

std::string verdict_of(const Diff& diff, const onnx::ModelProto& model) {
  const auto judged = std::ranges::count(diff.nodes, true, &NodeError::judged);
  const std::string scope = judged == std::ssize(diff.nodes) ? text(judged, " nodes")
                                                             : text(judged, " judged of ", diff.nodes.size(), " nodes");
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

// JSON has no NaN or infinity.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(text(value)); }

Json fault_to_json(const Fault& fault, const onnx::ModelProto& model) {
  const onnx::NodeProto& first = model.graph().node(fault.positions.front());
  Json json = {{"node", node_name(model, fault.positions.front())},
               {"op", first.op_type()},
               {"position", fault.positions.front()},
               {"output", fault.output},
               {"message", fault.message},
               {"pattern", fault.pattern},
               {"only_when_fused", fault.only_when_hidden},
               {"attributes", Json::array()},
               {"worst", Json::array()}};
  for (const int position : fault.positions) json["nodes"].push_back(node_name(model, position));
  for (const auto& attribute : first.attribute())
    json["attributes"].push_back(onnx::ProtoToString(attribute).substr(0, kLongestAttribute));
  for (const Fault::Element& element : fault.worst) {
    json["worst"].push_back({{"index", element.index},
                             {"got", number(element.got)},
                             {"expected", number(element.expected)},
                             {"times_bound", number(element.times_bound)}});
  }
  if (const auto& map = fault.map)
    json["error_map"] = {{"shape", map->shape}, {"columns", map->columns}, {"cells", map->cells}};
  return json;
}

Json to_json(const Diff& diff, const Subject& subject) {
  Json json = {{"format", 1},
               {"assay_version", assay_version()},
               {"model", subject.name},
               {"backend", diff.backend},
               {"verdict", diff.verdict},
               {"faults", Json::array()},
               {"nodes", Json::array()},
               {"first_nonfinite", nullptr}};
  for (const Fault& fault : diff.faults) json["faults"].push_back(fault_to_json(fault, *subject.model));
  for (const NodeError& node : diff.nodes) {
    json["nodes"].push_back({{"node", node.node},
                             {"op", node.op},
                             {"position", node.position},
                             {"judged", node.judged},
                             {"local", number(node.local)},
                             {"accumulated", node.accumulated}});
  }
  if (const std::optional<int> at = diff.first_nonfinite) {
    json["first_nonfinite"] = {{"node", node_name(*subject.model, *at)},
                               {"op", subject.model->graph().node(*at).op_type()},
                               {"in_reference_too", diff.reference_nonfinite_too}};
  }
  return json;
}

Diff diff_on_dump(const Subject& subject, const std::filesystem::path& folder, const BoundSettings& settings) {
  const NodeJudge judge(subject, settings);
  Diff diff = judge.judge(read_dump(folder, judge.computed_names()));
  diff.backend = folder;
  diff.verdict = verdict_of(diff, *subject.model);
  return diff;
}

}  // namespace

Diff diff_on_backend(const Subject& subject, Worker& worker, const BoundSettings& settings) {
  const NodeJudge judge(subject, settings);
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
  diff.backend = text(worker.greeting().name, " ", worker.greeting().version);
  diff.verdict = verdict_of(diff, *subject.model);
  return diff;
}

absl::StatusOr<DiffRun> run_diff(const DiffOptions& options) {
  return guarded([&] {
    const Subject subject = Subject::open(options.subject);
    std::optional<FolderLock> lock;
    if (!options.out.empty()) lock.emplace(options.out);
    DiffRun run;
    if (options.dump.empty()) {
      Worker worker(options.backend);
      run.diff = diff_on_backend(subject, worker, options.bounds);
    } else {
      run.diff = diff_on_dump(subject, options.dump, options.bounds);
    }
    run.json = to_text(to_json(run.diff, subject));
    if (lock) {
      throw_if_error(write_file(options.out / "diff.json", run.json));
      throw_if_error(write_file(options.out / "index.html",
                                render_page(PageKind::kDiff, text(subject.name, " on ", run.diff.backend),
                                            run.diff.verdict, run.diff.faults.empty(), run.json)));
    }
    return run;
  });
}

}  // namespace assay
