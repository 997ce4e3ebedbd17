#include "conformance/reports/run_reports.h"

#include "conformance/json.h"
#include "conformance/reports/junit.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/reports/scoreboard.h"
#include "conformance/results/results_json.h"
#include "interpreter/status.h"
#include "manifests/causes.h"
#include "support/files.h"

namespace assay {
namespace {

std::string summary_markdown(const Results& results, const std::vector<Cause>& causes) {
  MarkdownTable regressions("Regressions", {"Test", "Outcome", "Message"});
  MarkdownTable fixed("Fixed", {"Test", "Entry to remove"});
  MarkdownTable changed("Other changes", {"Test", "Change", "Message"});
  MarkdownTable grouped("Failures by cause", {"Cause", "Tests", "Commonest message"});
  for (const CaseResult& result : results.cases) {
    const Verdict& verdict = result.verdict;
    if (verdict.test_class == TestClass::kRegression) {
      regressions.add(
          {result.facts.name, text(to_string(result.outcome), result.flaky ? " (flaky)" : ""), result.message});
    } else if (verdict.test_class == TestClass::kFixed || result.change == Change::kFixed) {
      fixed.add({result.facts.name, verdict.entry ? text(verdict.entry->file, ":", verdict.entry->line) : ""});
    } else if (result.change != Change::kNone || verdict.expired) {
      changed.add({result.facts.name, verdict.expired ? "its entry has expired" : text(to_string(result.change)),
                   result.message});
    }
  }
  for (const std::string& name : results.vanished) changed.add({name, "vanished", ""});
  for (const Cause& cause : causes) grouped.add({cause.title, text(cause.tests.size()), cause.message});
  return text("# ", markdown_text(results.headline(), 1000), "\n\n", markdown_text(results.title()), ", ",
              markdown_text(results.started), "\n", regressions.render(), fixed.render(), changed.render(),
              grouped.render());
}

}  // namespace

void write_run_reports(const Results& results, const std::filesystem::path& folder) {
  const auto write = [&](const char* name, const std::string& content) {
    throw_if_error(write_file(folder / name, content));
  };
  std::string serialized = serialize_results(results);
  write("results.json", serialized);
  write("junit.xml", junit_xml(results));
  write("report.json", scoreboard_report(results));

  const std::vector<Cause> causes = group_failures(results.records());
  write("summary.md", summary_markdown(results, causes));
  Json shown = Json::array();
  for (const Cause& cause : causes)
    shown.push_back({{"title", cause.title}, {"tests", cause.tests}, {"message", cause.message}});
  serialized.insert(1, text("\"causes\": ", to_line(shown), ","));
  write("index.html",
        render_page(PageKind::kRun, results.title(), results.headline(), results.findings().empty(), serialized));
}

}  // namespace assay
