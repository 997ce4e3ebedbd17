#include "conformance/runs/classify_run.h"

#include <unordered_set>

#include "conformance/reports/run_reports.h"
#include "conformance/results/facts.h"
#include "conformance/results/import.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"
#include "support/folder_lock.h"

namespace assay {

absl::StatusOr<Results> classify_results(const ClassifyOptions& options) {
  return guarded([&] {
    Results results = read_last_run(options.results, import_results).results;
    if (results.backend.empty() || !options.suites.empty()) add_facts(results.cases, list_suite(options.suites));
    if (!options.backend.empty()) results.backend = options.backend;
    if (results.backend.empty()) results.backend = "imported";
    if (!options.night.empty()) results.night = options.night;

    const Judge judge(options.judge, results);
    if (options.on_warning) std::ranges::for_each(judge.warnings(), options.on_warning);
    std::unordered_set<std::string> names;
    for (CaseResult& result : results.cases) {
      judge.judge(result);
      names.insert(result.facts.name);
    }
    // One shard cannot tell a test that is gone from one that another shard has.
    judge.annotate(results, [&](const std::string& name) {
      return results.shard.count == 1 && results.is_complete() && !names.contains(name);
    });
    results.sort_cases();
    if (!options.out.empty()) {
      const FolderLock lock(options.out);
      write_run_reports(results, options.out);
    }
    return results;
  });
}

}  // namespace assay
