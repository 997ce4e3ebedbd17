#include "conformance/runs/classify_run.h"

#include <unordered_set>

#include "absl/strings/strip.h"
#include "conformance/reports/run_reports.h"
#include "conformance/results/facts.h"
#include "conformance/results/import.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"
#include "manifests/entries/patterns.h"
#include "support/folder_lock.h"

namespace assay {

namespace {

// In the order of ONNX's runner.
bool runs_before(const std::string& a, const std::string& b) { return a + "_cpu" < b + "_cpu"; }

// Another tool's run may lack tests of the suite because it was cut short, or because they were left out on purpose.
// One that was cut short has run its tests in order up to some point, and usually ends at a failure.
void check_against_suite(Results& results, const std::vector<CaseResult>& suite, const ClassifyOptions& options) {
  const auto name_of = [](const CaseResult& test) -> const std::string& { return test.facts.name; };
  const std::string& last = results.last_reported;
  std::unordered_set<std::string_view> reported;
  for (const CaseResult& result : results.cases) reported.insert(name_of(result));
  const auto last_in_suite = std::ranges::find(suite, absl::StripSuffix(last, "_cuda"), name_of);
  if (last_in_suite == suite.end()) return;

  const auto is_selected = name_filter(results.filters);
  int64_t missing = 0, run_before = 0, missing_before = 0, missing_after = 0;
  for (const CaseResult& test : suite) {
    if (!is_selected(name_of(test))) continue;
    const bool is_missing = !reported.contains(name_of(test));
    missing += is_missing;
    if (test.facts.group != last_in_suite->facts.group) continue;
    if (runs_before(name_of(test), last)) {
      ++(is_missing ? missing_before : run_before);
    } else {
      missing_after += is_missing;
    }
  }
  if (missing == 0) return;
  // The run may be of an older ONNX release, which had fewer tests.
  const bool is_a_beginning = missing_after > 0 && 4 * missing_before <= run_before;
  const bool ends_at_failure = is_failure(std::ranges::find(results.cases, last, name_of)->outcome);
  const bool is_named = !options.suites.empty();
  const std::string lack = text(missing, " of the suite's tests ", missing == 1 ? "has" : "have", " no result");
  if (is_named ? is_a_beginning || ends_at_failure : is_a_beginning && ends_at_failure) {
    results.unfinished =
        text("the run stopped at ", last, ", and ", lack, "; if the run was partial on purpose, give --filter");
  } else if (is_named && options.on_warning) {
    options.on_warning(lack);
  }
}

}  // namespace

absl::StatusOr<Results> classify_results(const ClassifyOptions& options) {
  return guarded([&] {
    std::optional<FolderLock> lock;
    if (!options.out.empty()) lock.emplace(options.out);
    JudgeOptions judging = options.judge;
    if (lock && is_report_in(judging.baseline, options.out)) judging.baseline = options.out;
    // Not while they are still to be read.
    if (lock && !is_report_in(options.results, options.out)) withdraw_reports(options.out);
    Results results = read_last_run(options.results, import_results).results;

    if (!options.filters.empty()) results.filters = options.filters;
    if (results.backend.empty() || !options.suites.empty()) {
      const std::vector<CaseResult> suite = list_suite(options.suites);
      add_facts(results.cases, suite);
      if (results.is_complete()) check_against_suite(results, suite, options);
    }
    if (!options.backend.empty()) results.backend = options.backend;
    if (results.backend.empty()) results.backend = "imported";
    if (!options.night.empty()) results.night = options.night;

    const Judge judge(judging, results, options.out);
    if (options.on_warning) std::ranges::for_each(judge.warnings(), options.on_warning);
    std::unordered_set<std::string> names;
    for (CaseResult& result : results.cases) {
      judge.judge(result);
      names.insert(result.facts.name);
    }
    // One shard cannot tell a test that is gone from one that another shard has.
    const auto is_selected = name_filter(results.filters);
    judge.annotate(results, [&](const std::string& name) {
      return results.shard.count == 1 && results.is_complete() && is_selected(name) && !names.contains(name);
    });
    results.sort_cases();
    if (lock) write_run_reports(results, options.out);
    return results;
  });
}

}  // namespace assay
