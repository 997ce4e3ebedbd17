#include "conformance/reports/run_reports.h"

#include <re2/re2.h>

#include "conformance/json.h"
#include "conformance/reports/junit.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/reports/scoreboard.h"
#include "conformance/results/results_json.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"
#include "manifests/audit/causes.h"
#include "support/files.h"
#include "support/own_files.h"

namespace assay {
namespace {

constexpr std::array<std::string_view, 4> kDerivedReports = {"junit.xml", "report.json", "summary.md", "index.html"};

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

// By its opening, which saves reading a large run.
bool holds_complete_run(const std::filesystem::path& file) {
  static const LazyRE2 kComplete = {R"(\n "complete": true,)"};
  constexpr size_t kHeaderSize = 1 << 12;
  return RE2::PartialMatch(read_start(file, kHeaderSize), *kComplete) && is_own_file(file);
}

// Moves them to where a baseline is looked for, which needs no room. If files of the user's have those names, they stay
// and are marked as unfinished.
void set_results_aside(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / kResultsFile;
  if (!holds_complete_run(file)) return;
  if (check_may_replace(folder / kLastCompleteFile).ok())
    return std::filesystem::rename(file, folder / kLastCompleteFile);
  Results earlier = read_results(file);
  if (earlier.is_full() && check_may_replace(folder / kLastFullFile).ok())
    return std::filesystem::rename(file, folder / kLastFullFile);
  earlier.unfinished = "a later run could not start";
  throw_if_error(write_file(file, serialize_results(earlier)));
}

}  // namespace

FileContents run_reports(const Results& results, const std::filesystem::path& folder, const Results* last_complete) {
  FileContents files;
  if (!results.is_complete() && last_complete != nullptr) {
    if (last_complete->is_complete()) files.emplace_back(folder / kLastCompleteFile, serialize_results(*last_complete));
  } else if (!results.is_complete() && holds_complete_run(folder / kResultsFile)) {
    files.emplace_back(folder / kLastCompleteFile, value_or_throw(read_file(folder / kResultsFile)));
  }
  const std::string serialized = serialize_results(results);
  const std::vector<Cause> causes = group_failures(results.records());
  files.emplace_back(folder / "junit.xml", junit_xml(results));
  files.emplace_back(folder / "report.json", scoreboard_report(results));
  files.emplace_back(folder / "summary.md", summary_markdown(results, causes));

  Json shown = Json::array();
  for (const Cause& cause : causes)
    shown.push_back({{"title", cause.title}, {"tests", cause.tests}, {"message", cause.message}});
  const std::string data = text("{\"causes\": ", to_line(shown), ",", serialized.substr(1));
  files.emplace_back(folder / "index.html", render_page(PageKind::kRun, results.title(), results.headline(),
                                                        results.findings().empty(), data));
  files.emplace_back(folder / kResultsFile, serialized);
  return files;
}

void remove_outdated_reports(const Results& results, const std::filesystem::path& folder) {
  if (!results.is_complete()) return;
  if (results.is_full()) {
    remove_own_file(folder / kLastFullFile);
  } else if (guarded([&] { return read_results(folder / kLastCompleteFile).is_full(); }).value_or(false)) {
    std::filesystem::rename(folder / kLastCompleteFile, folder / kLastFullFile);
  }
  remove_own_file(folder / kLastCompleteFile);
}

void write_run_reports(const Results& results, const std::filesystem::path& folder) {
  throw_if_error(write_own_files(run_reports(results, folder)));
  remove_outdated_reports(results, folder);
}

void mark_unfinished(const Results& run, const std::filesystem::path& folder) {
  const Results unfinished = unfinished_after(run);
  const absl::Status may_keep = check_may_replace(folder, {kLastCompleteFile, kLastFullFile});
  if (may_keep.ok() && write_own_files(run_reports(unfinished, folder)).ok()) return;

  // The disk is full, or a file of the user's is in the way. Our green reports go all the same, which needs no room.
  for (const std::string_view name : kDerivedReports) remove_own_file(folder / name);
  set_results_aside(folder);
  throw_if_error(may_keep);
  write_run_reports(unfinished, folder);
}

void withdraw_reports(const std::filesystem::path& folder) {
  const absl::StatusOr<Results> earlier = guarded([&] { return read_results(folder); });
  if (earlier.ok() && is_own_file(folder / kResultsFile)) {
    if (earlier->is_complete()) mark_unfinished(*earlier, folder);
  } else if (is_own_file(folder / "junit.xml")) {
    // Their results are gone or damaged, but the reports still give a verdict.
    for (const std::string_view name : kDerivedReports) remove_own_file(folder / name);
  }
}

bool is_report_in(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const auto is_same = [&](std::string_view name) {
    std::error_code absent;
    return std::filesystem::equivalent(path, folder / name, absent);
  };
  return is_same(".") || is_same(kResultsFile) || is_same(kLastCompleteFile) ||
         std::ranges::any_of(kDerivedReports, is_same);
}

}  // namespace assay
