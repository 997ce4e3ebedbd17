#include "conformance/reports/run_reports.h"

#include "conformance/json.h"
#include "conformance/reports/junit.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/reports/scoreboard.h"
#include "conformance/results/results_json.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"
#include "manifests/audit/causes.h"
#include "support/own_files.h"

namespace assay {
namespace {

std::string summary_markdown(const Results& results, const std::vector<Cause>& causes) {
  MarkdownTable regressions("Regressions", {"Test", "Outcome", "Message"});
  MarkdownTable fixed("Fixed", {"Test", "Entry to remove"});
  MarkdownTable unjudged("Unjudged", {"Test", "Message"});
  MarkdownTable changed("Other changes", {"Test", "Change", "Message"});
  MarkdownTable grouped("Failures by cause", {"Cause", "Tests", "Commonest message"});
  for (const CaseResult& result : results.cases) {
    const Verdict& verdict = result.verdict;
    if (verdict.test_class == TestClass::kRegression) {
      regressions.add(
          {result.facts.name, text(to_string(result.outcome), result.flaky ? " (flaky)" : ""), result.message});
    } else if (verdict.test_class == TestClass::kFixed || result.change == Change::kFixed) {
      fixed.add({result.facts.name, verdict.entry ? text(verdict.entry->file, ":", verdict.entry->line) : ""});
    } else if (verdict.test_class == TestClass::kUnjudged) {
      unjudged.add({result.facts.name, result.message});
    } else if (result.change != Change::kNone || verdict.expired) {
      changed.add({result.facts.name, verdict.expired ? "its entry has expired" : text(to_string(result.change)),
                   result.message});
    }
  }
  for (const std::string& name : results.vanished) changed.add({name, "vanished", ""});
  for (const Cause& cause : causes) grouped.add({cause.title, text(cause.tests.size()), cause.message});
  return text("# ", markdown_text(results.headline(), 1000), "\n\n", markdown_text(results.title()), ", ",
              markdown_text(results.started), "\n", regressions.render(), fixed.render(), unjudged.render(),
              changed.render(), grouped.render());
}

}  // namespace

FileContents run_reports(const Results& results, const std::filesystem::path& folder, const Results* last_complete) {
  FileContents files;
  if (!results.is_complete()) {
    const absl::StatusOr<Results> kept =
        guarded([&] { return last_complete != nullptr ? *last_complete : read_results(folder / kResultsFile); });
    if (kept.ok() && kept->is_complete()) files.emplace_back(folder / kLastCompleteFile, serialize_results(*kept));
  }
  std::string serialized = serialize_results(results);
  const std::vector<Cause> causes = group_failures(results.records());
  files.emplace_back(folder / kResultsFile, serialized);
  files.emplace_back(folder / "junit.xml", junit_xml(results));
  files.emplace_back(folder / "report.json", scoreboard_report(results));
  files.emplace_back(folder / "summary.md", summary_markdown(results, causes));

  Json shown = Json::array();
  for (const Cause& cause : causes)
    shown.push_back({{"title", cause.title}, {"tests", cause.tests}, {"message", cause.message}});
  serialized.insert(1, text("\"causes\": ", to_line(shown), ","));
  files.emplace_back(folder / "index.html", render_page(PageKind::kRun, results.title(), results.headline(),
                                                        results.findings().empty(), serialized));
  return files;
}

void remove_outdated_reports(const Results& results, const std::filesystem::path& folder) {
  if (results.is_complete()) remove_own_file(folder / kLastCompleteFile);
}

void check_may_write_reports(const std::filesystem::path& folder) {
  throw_if_error(check_may_replace(
      folder, {kResultsFile, kLastCompleteFile, "junit.xml", "report.json", "summary.md", "index.html"}));
}

void write_run_reports(const Results& results, const std::filesystem::path& folder) {
  throw_if_error(write_own_files(run_reports(results, folder)));
  remove_outdated_reports(results, folder);
}

}  // namespace assay
