#include "conformance/reports/site.h"

#include <set>

#include "conformance/json.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/reports/run_reports.h"
#include "conformance/reports/scoreboard.h"
#include "conformance/results/journal.h"
#include "conformance/results/merge.h"
#include "conformance/results/results_json.h"
#include "interpreter/status.h"
#include "support/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

using Histories = std::map<std::string, std::vector<Results>>;
using TestKey = std::pair<std::string, std::string>;

void collect(const fs::path& source, const fs::path& out, std::vector<SourcedResults>& found) {
  if (!fs::is_directory(source)) return found.push_back({source, read_results(source)});
  const bool has_results = fs::exists(source / "results.json");
  if (has_results) found.push_back({source, read_results(source)});
  // Whole results beside a journal are those of an earlier run.
  require(!fs::exists(source / "journal.jsonl") || (has_results && !found.back().results.is_complete()),
          source.native(), ": the run was killed, or is still going; finish it with `assay test --resume`");
  for (const fs::path& below : std::set<fs::path>(fs::directory_iterator(source), {})) {
    std::error_code absent;
    if (fs::is_directory(fs::symlink_status(below)) && !fs::equivalent(below, out, absent)) collect(below, out, found);
  }
}

// The last run speaks for its backend, so it must not hide a failure that another run found on that night.
void check_last_night(const std::string& name, const std::vector<Results>& runs) {
  std::set<TestKey> held;
  for (const CaseResult& result : runs.back().cases) held.emplace(result.facts.name, result.facts.group);
  for (const Results& run : runs) {
    if (run.label() != runs.back().label() || !runs.back().is_complete()) continue;
    for (const CaseResult& result : run.cases) {
      require(!result.verdict.fails_run(run.strict) || held.contains({result.facts.name, result.facts.group}), name,
              " has runs of different tests on ", run.label(), ", and the last would hide the failure of ",
              result.facts.name, ": report them apart, or split one run with --shard");
    }
  }
}

// One line of the trend for each backend and suite.
Histories by_backend(std::vector<Results> runs) {
  const bool one_suite = std::ranges::all_of(runs, [&](const Results& run) { return run.suite == runs.front().suite; });
  Histories histories;
  for (Results& run : runs)
    histories[one_suite ? run.backend : text(run.backend, " on ", run.suite)].push_back(std::move(run));
  for (const auto& [name, history] : histories) check_last_night(name, history);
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
      Streak& streak = streaks[{result.facts.name, result.facts.group}];
      if (result.outcome == Outcome::kPass) streak = {"", run.label()};
      if (is_failure(result.outcome) && streak.first_bad.empty()) streak.first_bad = run.label();
    }
  }
  Json failures = Json::array();
  for (const CaseResult& result : runs.back().cases) {
    if (!is_failure(result.outcome)) continue;
    const Streak& streak = streaks[{result.facts.name, result.facts.group}];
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
  std::set<std::string> folders = {"index.html", "summary.md", "site.json"};
  int failing = 0;
  for (const auto& [name, runs] : histories) {
    std::string folder = plain_file_name(name);
    while (!folders.insert(folder).second) folder += "_";
    write_run_reports(runs.back(), out / folder);
    throw_if_error(write_file(out / folder / "trend.json", scoreboard_trend(runs)));

    Json& backend = site["backends"].emplace_back(
        Json{{"name", name}, {"folder", folder}, {"failures", failures_with_dates(runs)}});
    for (const Results& run : runs) {
      backend["nights"].push_back({{"night", run.label()},
                                   {"version", run.backend_version},
                                   {"passed", run.count(Outcome::kPass)},
                                   {"total", run.planned},
                                   {"verdict", run.headline()},
                                   {"green", run.findings().empty()}});
    }
    failing += runs.back().findings().empty() ? 0 : 1;
    verdicts.add({name, runs.back().label(), runs.back().headline()});
    for (const Json& test : backend["failures"]) {
      if (test["class"] == "regression") regressions.add({name, test["name"], test["first_bad"], test["message"]});
    }
  }
  const std::string verdict = failing == 0 ? "PASS: no backend has a regression"
                                           : text("FAIL: ", failing, " of ", histories.size(), " backends");
  write_json(out / "site.json", site);
  throw_if_error(write_file(out / "summary.md", text("# ", verdict, "\n", verdicts.render(), regressions.render())));
  throw_if_error(write_file(out / "index.html", render_page(PageKind::kHistory, "ONNX conformance by night", verdict,
                                                            failing == 0, to_line(site))));
}

}  // namespace

absl::StatusOr<std::vector<Results>> write_site(const std::vector<fs::path>& sources, const fs::path& out) {
  return guarded([&] {
    std::vector<SourcedResults> parts;
    for (const fs::path& source : sources) {
      const size_t before = parts.size();
      collect(source, out, parts);
      require(parts.size() > before, source.native(), ": it holds no results.json");
    }
    std::vector<Results> runs = merge_shards(std::move(parts));
    const FolderLock lock(out);
    if (runs.size() == 1) {
      write_run_reports(runs.front(), out);
      return runs;
    }
    Histories histories = by_backend(std::move(runs));
    write_history(histories, out);
    std::vector<Results> latest;
    for (auto& [name, history] : histories) latest.push_back(std::move(history.back()));
    return latest;
  });
}

}  // namespace assay
