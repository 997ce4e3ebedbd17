#include "conformance/reports/site.h"

#include <set>

#include "absl/strings/str_join.h"
#include "conformance/json.h"
#include "conformance/reports/backend_history.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/reports/run_reports.h"
#include "conformance/results/merge.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/folder_lock.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSiteTitle = "ONNX conformance by night";

using Histories = std::map<std::string, std::vector<StoredRun>>;

std::vector<StoredRun> open_sources(const std::vector<fs::path>& sources, const fs::path& out) {
  std::vector<StoredRun> parts;
  for (const fs::path& source : sources) {
    const std::vector<fs::path> found = fs::is_directory(source) ? find_run_folders(source, out) : std::vector{source};
    require(!found.empty(), source.native(), ": it contains no results.json");
    for (const fs::path& path : found) parts.push_back(open_last_run(path, read_results));
  }
  return parts;
}

// A few tests that ran later must not hide that the night's main run is incomplete.
void put_unfinished_last(std::vector<StoredRun>& runs) {
  const Results& last = runs.back().header;
  const auto hidden = std::ranges::find_if(runs, [&](const StoredRun& run) {
    return run.header.label() == last.label() && !run.is_complete() && run.header.selection != last.selection &&
           run.header.planned > last.planned;
  });
  if (hidden != runs.end()) std::rotate(hidden, hidden + 1, runs.end());
}

// A filtered run does not speak for its backend. It gets a line of its own, until the whole suite has run again.
void set_filtered_runs_apart(const std::string& name, std::vector<StoredRun> runs, Histories& histories) {
  const auto is_unfiltered = [](const StoredRun& run) { return run.header.filters.empty(); };
  const auto after_last_whole = std::find_if(runs.rbegin(), runs.rend(), is_unfiltered).base();
  const bool are_alike = std::ranges::all_of(
      runs, [&](const StoredRun& run) { return run.header.filters == runs.front().header.filters; });
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    if (are_alike || is_unfiltered(*run)) {
      histories[name].push_back(std::move(*run));
    } else if (run >= after_last_whole) {
      std::vector<StoredRun>& line = histories[text(name, ", only ", absl::StrJoin(run->header.filters, " "))];
      line.push_back(std::move(*run));
    }
  }
}

// One line of the trend for each backend, with its options, and suite.
Histories by_backend(std::vector<StoredRun> runs) {
  const bool one_suite =
      std::ranges::all_of(runs, [&](const StoredRun& run) { return run.header.suite == runs.front().header.suite; });
  Histories lines;
  for (StoredRun& run : runs) {
    const Results& header = run.header;
    std::vector<StoredRun>& line =
        lines[text(header.backend, options_note(header.backend_options), one_suite ? "" : " on " + header.suite)];
    line.push_back(std::move(run));
  }
  Histories histories;
  for (auto& [name, line] : lines) set_filtered_runs_apart(name, std::move(line), histories);
  for (auto& [name, history] : histories) put_unfinished_last(history);
  return histories;
}

Json side_by_side(const std::vector<Results>& latest) {
  std::map<std::string, std::vector<std::string>> outcomes;
  size_t column = 0;
  for (const Results& run : latest) {
    for (const CaseResult& result : run.cases) {
      outcomes[result.facts.name].resize(latest.size());
      outcomes[result.facts.name][column] = to_string(result.outcome);
    }
    ++column;
  }
  Json rows = Json::array();
  for (const auto& [name, row] : outcomes) {
    if (std::ranges::any_of(row, [](const std::string& outcome) { return !outcome.empty() && outcome != "pass"; }))
      rows.push_back({{"name", name}, {"outcomes", row}});
  }
  return rows;
}

// Gives each backend's latest run.
std::vector<Results> write_history(const Histories& histories, const fs::path& out) {
  Json site = {{"format", 1}, {"backends", Json::array()}};
  MarkdownTable verdicts("Backends", {"Backend", "Night", "Verdict"});
  MarkdownTable regressions("Regressions", {"Backend", "Test", "First bad night", "Message"});
  std::set<std::string> folders = {"site.json", std::string(kResultsFile)};
  for (const std::string_view name : kDerivedReports) folders.emplace(name);
  FileContents files;
  std::vector<Results> latest;
  latest.reserve(histories.size());
  int failing = 0;
  int unjudged = 0;
  for (const auto& [name, runs] : histories) {
    std::string folder = plain_file_name(name);
    while (!folders.insert(folder).second) folder += "_";
    BackendHistory history = read_history(name, runs);
    const Results& run = latest.emplace_back(std::move(history.latest));
    std::ranges::move(run_reports(run, out / folder, std::move(history.earlier)), std::back_inserter(files));

    failing += run.findings().empty() ? 0 : 1;
    unjudged += run.judged_nothing() ? 1 : 0;
    verdicts.add({name, run.label(), run.headline()});
    for (const Json& test : history.failures) {
      if (test["class"] == "regression") regressions.add({name, test["name"], test["first_bad"], test["message"]});
    }
    site["backends"].push_back({{"name", name},
                                {"folder", folder},
                                {"failures", std::move(history.failures)},
                                {"nights", std::move(history.nights)}});
  }
  site["side_by_side"] = side_by_side(latest);
  std::string verdict = "PASS: no backend has a regression";
  if (unjudged > 0)
    verdict = text("UNJUDGED: no case was judged for ", unjudged, " of ", histories.size(), " backends");
  if (failing > 0) verdict = text("FAIL: ", failing, " of ", histories.size(), " backends");
  files.emplace_back(out / "site.json", to_text(site));
  files.emplace_back(out / "summary.md", text("# ", verdict, "\n", verdicts.render(), regressions.render()));
  files.emplace_back(out / "index.html",
                     render_page(PageKind::kHistory, kSiteTitle, verdict, failing == 0, to_line(site)));
  throw_if_error(write_own_files(files));
  for (size_t i = 0; i < latest.size(); ++i)
    remove_outdated_reports(latest[i], out / site["backends"][i]["folder"].get<std::string>());
  return latest;
}

// A history's first site is just its one run's reports. Left in place, they would go on giving a verdict.
void remove_first_site(const Histories& histories, const fs::path& out) {
  remove_own_file(out / kResultsFile);
  for (const std::string_view file : kDerivedReports) {
    if (file != "summary.md" && file != "index.html") remove_own_file(out / file);
  }
  for (const std::string_view file : {kLastCompleteFile, kLastFullFile}) {
    const absl::StatusOr<Results> old = guarded([&] { return read_results(out / file); });
    const auto is_same_run = [&](const StoredRun& run) {
      return old.ok() && run.header.backend == old->backend && run.header.label() == old->label();
    };
    if (std::ranges::any_of(histories,
                            [&](const auto& named) { return std::ranges::any_of(named.second, is_same_run); }))
      remove_own_file(out / file);
  }
}

}  // namespace

void withdraw_site(const fs::path& out, const std::vector<fs::path>& sources) {
  const auto is_source = [&](const fs::path& folder) {
    return std::ranges::any_of(sources, [&](const fs::path& source) { return is_report_in(source, folder); });
  };
  if (is_source(out)) return;
  // What stops one step, such as a file of the user's, must not leave the other pages green.
  absl::Status status = guarded([&] { withdraw_reports(out); });
  if (is_own_file(out / "site.json")) {
    const Json site = read_json(out / "site.json");
    for (const Json& backend : site.at("backends")) {
      const fs::path folder = out / plain_file_name(backend.value("folder", ""));
      if (!is_source(folder)) status.Update(guarded([&] { withdraw_reports(folder); }));
    }
    const std::string verdict = "FAIL: the report did not finish";
    const Json nothing = {{"backends", Json::array()}};
    // A full disk may refuse the new pages, but the old ones go all the same.
    for (const char* file : {"summary.md", "index.html", "site.json"}) remove_own_file(out / file);
    status.Update(write_own_files(
        {{out / "summary.md", text("# ", verdict, "\n\nRun `assay report` again, and see what it prints.\n")}}));
    status.Update(write_own_files(
        {{out / "index.html", render_page(PageKind::kHistory, kSiteTitle, verdict, false, to_line(nothing))}}));
  }
  throw_if_error(status);
}

absl::StatusOr<std::vector<Results>> write_site(const std::vector<fs::path>& sources, const fs::path& out) {
  return guarded([&] {
    const FolderLock lock(out);
    withdraw_site(out, sources);
    std::vector<StoredRun> parts = open_sources(sources, out);
    std::string killed;
    bool is_out_a_source = false;
    for (const StoredRun& part : parts) {
      if (part.is_from_journal && !part.is_complete()) killed = part.file;
      std::error_code absent;
      is_out_a_source |= fs::equivalent(run_folder_of(part.file), out, absent);
    }
    std::vector<StoredRun> runs = merge_shards(std::move(parts));
    if (runs.size() == 1) {
      std::vector<Results> only;
      const Results& run = only.emplace_back(runs.front().read());
      write_run_reports(run, out);
      remove_own_file(out / "site.json");
      require(killed.empty(), killed, ": the run was killed, or is still going; finish it with `assay test --resume`");
      require(run.missing_shards.empty(), "the run of ", run.backend, " on ", run.label(), ": ", run.missing_shards);
      return only;
    }
    const Histories histories = by_backend(std::move(runs));
    std::vector<Results> latest = write_history(histories, out);
    if (!is_out_a_source) remove_first_site(histories, out);
    return latest;
  });
}

}  // namespace assay
