#include "conformance/hunt/hunt_folder.h"

#include "conformance/goldens/case_owners.h"
#include "conformance/json.h"
#include "conformance/reports/run_reports.h"
#include "conformance/suites/suite.h"
#include "interpreter/common/status.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHuntFile = "hunt.json";
constexpr std::string_view kEarlierFolder = "earlier_findings";

Json to_json(const HuntFinding& finding) {
  const auto known = [](std::optional<bool> answer) { return answer ? Json(*answer) : Json(); };
  const CaseResult& result = finding.result;
  return {{"name", result.facts.name},
          {"title", finding.title},
          {"outcome", to_string(result.outcome)},
          {"class", to_string(result.verdict.test_class)},
          {"message", result.message},
          {"ops", result.facts.ops},
          {"other_ops", finding.other_ops},
          {"types", result.facts.types},
          {"opset", result.facts.opset},
          {"nodes", finding.nodes},
          {"data_sets", finding.data_sets},
          {"hits", finding.hits},
          {"first_graph", finding.first_graph},
          {"reduced", finding.is_reduced},
          {"flaky", result.flaky},
          {"needs_optimizer", known(finding.dependence.needs_optimizer())},
          {"needs_fusion", known(finding.dependence.needs_fusion)}};
}

Json to_json(const HuntRecord& record) {
  const Results& run = record.run;
  Json json = {{"format", 1},
               {"assay_version", run.assay_version},
               {"backend", run.backend},
               {"backend_version", run.backend_version},
               {"backend_options", run.backend_options},
               {"seed", record.seed},
               {"shard", text(run.shard.index, "/", run.shard.count)},
               {"complete", run.unfinished.empty()},
               {"seconds", run.seconds},
               {"graphs", record.graphs},
               {"passed", record.passed},
               {"judged", record.judged},
               {"refused", record.refused},
               {"refused_operators", record.refused_operators},
               {"findings", Json::array()}};
  for (const auto& [name, finding] : record.findings) json["findings"].push_back(to_json(finding));
  return json;
}

bool is_our_case(const fs::path& folder) {
  if (!fs::is_directory(fs::symlink_status(folder))) return false;
  const CaseOwners owners = CaseOwners::of(folder);
  return owners.is_wholly_ours() && !owners.ours.empty();
}

}  // namespace

HuntFolder::HuntFolder(const fs::path& folder, const HuntRecord& record) : folder_(folder), lock_(folder) {
  remove_own_file(folder_ / kHuntFile);
  mark_unfinished(record.run, folder_);
  throw_if_error(check_may_replace(folder_ / kHuntFile));
}

void HuntFolder::set_aside_earlier_findings() const {
  const fs::path findings = folder_ / kFindingsFolder;
  if (is_taken(findings) && !fs::is_directory(findings)) throw_if_error(in_the_way(findings));
  fs::create_directories(findings);
  for (const fs::path& earlier : std::set<fs::path>(fs::directory_iterator(findings), {})) {
    const fs::path place = folder_ / kEarlierFolder / earlier.filename();
    if (!is_our_case(earlier) || !fs::exists(earlier / "report.md")) continue;
    if (is_taken(place) && !is_our_case(place)) throw_if_error(in_the_way(place));
    fs::remove_all(place);
    fs::create_directories(place.parent_path());
    fs::rename(earlier, place);
  }
}

fs::path HuntFolder::add_case(const std::string& name, const FileSet& files) const {
  const fs::path folder = case_folder_at(folder_ / kFindingsFolder / name).path;
  write_case_folder(folder, files, true);
  return folder;
}

void HuntFolder::save(const HuntRecord& record) const {
  write_json(folder_ / kHuntFile, to_json(record));
  write_run_reports(record.results(), folder_);
}

}  // namespace assay
