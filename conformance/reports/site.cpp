#include "conformance/reports/site.h"

#include <set>

#include "absl/strings/str_join.h"
#include "conformance/json.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/reports/run_reports.h"
#include "conformance/reports/scoreboard.h"
#include "conformance/results/results_json.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/folder_lock.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSiteTitle = "ONNX conformance by night";

using Histories = std::map<std::string, std::vector<Results>>;

std::vector<SourcedResults> read_sources(const std::vector<fs::path>& sources, const fs::path& out) {
  std::vector<SourcedResults> parts;
  for (const fs::path& source : sources) {
    const std::vector<fs::path> found = fs::is_directory(source) ? find_run_folders(source, out) : std::vector{source};
    require(!found.empty(), source.native(), ": it holds no results.json");
    for (const fs::path& path : found) parts.push_back(read_last_run(path, read_results));
  }
  return parts;
}

// The last run speaks for its backend, so it must not hide a failure that another run found on that night.
void check_last_night(const std::string& name, const std::vector<Results>& runs) {
  std::set<TestKey> held;
  for (const CaseResult& result : runs.back().cases) held.insert(result.key());
  for (const Results& run : runs) {
    if (run.label() != runs.back().label() || !runs.back().is_complete()) continue;
    for (const CaseResult& result : run.cases) {
      require(!result.verdict.fails_run(run.strict) || held.contains(result.key()), name,
              " has runs of different tests on ", run.label(), ", and the last would hide the failure of ",
              result.facts.name, ": report them apart, or split one run with --shard");
    }
  }
}

// Nor may a few tests that ran later hide that the night's main run is incomplete.
void put_unfinished_last(std::vector<Results>& runs) {
  const Results& last = runs.back();
  const auto hidden = std::ranges::find_if(runs, [&](const Results& run) {
    return run.label() == last.label() && !run.is_complete() && run.selection != last.selection &&
           run.planned > last.planned;
  });
  if (hidden != runs.end()) std::rotate(hidden, hidden + 1, runs.end());
}

// A filtered run does not speak for its backend. It gets a line of its own, until the whole suite has run again.
void set_filtered_runs_apart(const std::string& name, std::vector<Results> runs, Histories& histories) {
  const auto is_unfiltered = [](const Results& run) { return run.filters.empty(); };
  const auto after_last_whole = std::find_if(runs.rbegin(), runs.rend(), is_unfiltered).base();
  const bool are_alike = std::ranges::count(runs, runs.front().filters, &Results::filters) == std::ssize(runs);
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    if (are_alike || is_unfiltered(*run)) {
      histories[name].push_back(std::move(*run));
    } else if (run >= after_last_whole) {
      std::vector<Results>& line = histories[text(name, ", only ", absl::StrJoin(run->filters, " "))];
      line.push_back(std::move(*run));
    }
  }
}

// One line of the trend for each backend, with its options, and suite.
Histories by_backend(std::vector<Results> runs) {
  const bool one_suite = std::ranges::all_of(runs, [&](const Results& run) { return run.suite == runs.front().suite; });
  Histories lines;
  for (Results& run : runs) {
    std::vector<Results>& line =
        lines[text(run.backend, options_note(run.backend_options), one_suite ? "" : " on " + run.suite)];
    line.push_back(std::move(run));
  }
  Histories histories;
  for (auto& [name, line] : lines) set_filtered_runs_apart(name, std::move(line), histories);
  for (auto& [name, history] : histories) {
    put_unfinished_last(history);
    check_last_night(name, history);
  }
  return histories;
}

Json failures_with_dates(const std::vector<Results>& runs) {
  struct Streak {
    std::string first_bad;
    std::string last_good;
  };
  std::map<TestKey, Streak> streaks;
  for (const Results& run : runs) {
    for (const CaseResult& result : run.cases) {
      Streak& streak = streaks[result.key()];
      if (result.outcome == Outcome::kPass) streak = {"", run.label()};
      if (is_failure(result.outcome) && streak.first_bad.empty()) streak.first_bad = run.label();
    }
  }
  Json failures = Json::array();
  for (const CaseResult& result : runs.back().cases) {
    if (!is_failure(result.outcome)) continue;
    const Streak& streak = streaks[result.key()];
    failures.push_back({{"name", result.facts.name},
                        {"outcome", to_string(result.outcome)},
                        {"class", to_string(result.verdict.test_class)},
                        {"message", result.message},
                        {"first_bad", streak.first_bad},
                        {"last_good", streak.last_good}});
  }
  return failures;
}

Json side_by_side(const Histories& histories) {
  std::map<std::string, std::vector<std::string>> outcomes;
  size_t column = 0;
  for (const auto& [name, runs] : histories) {
    for (const CaseResult& result : runs.back().cases) {
      outcomes[result.facts.name].resize(histories.size());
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

void write_history(const Histories& histories, const fs::path& out) {
  Json site = {{"format", 1}, {"backends", Json::array()}, {"side_by_side", side_by_side(histories)}};
  MarkdownTable verdicts("Backends", {"Backend", "Night", "Verdict"});
  MarkdownTable regressions("Regressions", {"Backend", "Test", "First bad night", "Message"});
  std::set<std::string> folders = {"index.html", "summary.md", "site.json", "results.json", "junit.xml", "report.json"};
  FileContents files;
  int failing = 0;
  int unjudged = 0;
  for (const auto& [name, runs] : histories) {
    std::string folder = plain_file_name(name);
    while (!folders.insert(folder).second) folder += "_";
    const auto complete = std::find_if(runs.rbegin(), runs.rend(), std::mem_fn(&Results::is_complete));
    std::ranges::move(run_reports(runs.back(), out / folder, complete == runs.rend() ? nullptr : &*complete),
                      std::back_inserter(files));
    files.emplace_back(out / folder / "trend.json", scoreboard_trend(runs));

    Json& backend = site["backends"].emplace_back(
        Json{{"name", name}, {"folder", folder}, {"failures", failures_with_dates(runs)}});
    for (const Results& run : runs) {
      backend["nights"].push_back({{"night", run.label()},
                                   {"version", run.backend_version},
                                   {"passed", run.count(Outcome::kPass)},
                                   {"total", run.planned},
                                   {"verdict", run.headline()},
                                   {"green", run.findings().empty()},
                                   {"complete", run.is_complete()}});
    }
    failing += runs.back().findings().empty() ? 0 : 1;
    unjudged += runs.back().judged_nothing() ? 1 : 0;
    verdicts.add({name, runs.back().label(), runs.back().headline()});
    for (const Json& test : backend["failures"]) {
      if (test["class"] == "regression") regressions.add({name, test["name"], test["first_bad"], test["message"]});
    }
  }
  std::string verdict = "PASS: no backend has a regression";
  if (unjudged > 0)
    verdict = text("UNJUDGED: no case was judged for ", unjudged, " of ", histories.size(), " backends");
  if (failing > 0) verdict = text("FAIL: ", failing, " of ", histories.size(), " backends");
  files.emplace_back(out / "site.json", to_text(site));
  files.emplace_back(out / "summary.md", text("# ", verdict, "\n", verdicts.render(), regressions.render()));
  files.emplace_back(out / "index.html",
                     render_page(PageKind::kHistory, kSiteTitle, verdict, failing == 0, to_line(site)));
  throw_if_error(write_own_files(files));
  size_t column = 0;
  for (const auto& [name, runs] : histories)
    remove_outdated_reports(runs.back(), out / site["backends"][column++]["folder"].get<std::string>());
}

// A history's first site is just its one run's reports. Left in place, they would go on giving a verdict.
void remove_first_site(const Histories& histories, const fs::path& out) {
  for (const char* file : {"junit.xml", "report.json", "results.json"}) remove_own_file(out / file);
  for (const std::string_view file : {kLastCompleteFile, kLastFullFile}) {
    const absl::StatusOr<Results> old = guarded([&] { return read_results(out / file); });
    const auto is_same_run = [&](const Results& run) {
      return old.ok() && run.backend == old->backend && run.label() == old->label();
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
    std::vector<SourcedResults> parts = read_sources(sources, out);
    std::string killed;
    bool is_out_a_source = false;
    for (const SourcedResults& part : parts) {
      if (part.is_from_journal && !part.results.is_complete()) killed = part.file;
      std::error_code absent;
      is_out_a_source |= fs::equivalent(run_folder_of(part.file), out, absent);
    }
    std::vector<Results> runs = merge_shards(std::move(parts));
    if (runs.size() == 1) {
      const Results& run = runs.front();
      write_run_reports(run, out);
      remove_own_file(out / "site.json");
      require(killed.empty(), killed, ": the run was killed, or is still going; finish it with `assay test --resume`");
      require(run.missing_shards.empty(), "the run of ", run.backend, " on ", run.label(), ": ", run.missing_shards);
      return runs;
    }
    Histories histories = by_backend(std::move(runs));
    write_history(histories, out);
    if (!is_out_a_source) remove_first_site(histories, out);
    std::vector<Results> latest;
    for (auto& [name, history] : histories) latest.push_back(std::move(history.back()));
    return latest;
  });
}

}  // namespace assay
