#include "conformance/hunt/hunt.h"

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "interpreter/common/status.h"
#include "support/wording.h"

namespace assay::cli {
namespace {

// Generated graphs are tiny, and each trial of a hang takes this long.
constexpr double kTimeoutSeconds = 10;

std::string summary(const HuntRecord& record) {
  return text(count_of(record.graphs, "graph"), " in ", static_cast<int64_t>(record.run.seconds), " s: ", record.passed,
              " passed, ", record.refused, " refused, ", count_of(std::ssize(record.findings), "finding"));
}

void print_finding(const HuntFinding& finding) {
  const CaseResult& result = finding.result;
  print_line(text(to_string(result.verdict.test_class), " ", result.facts.name, " (", count_of(finding.nodes, "node"),
                  finding.dependence.needs_optimizer().value_or(false) ? ", needs the optimizer" : "",
                  "): ", shortened(result.message, 200)));
}

Command::Action define(Flags& flags) {
  static HuntOptions options{.backend = {.backend = "", .timeout_seconds = kTimeoutSeconds}};
  add_backend_flags(flags, options.backend);
  flags.option("--budget", options.budget_seconds, "S", "How many seconds to search; 600 by default.").at_least(0);
  flags.option("--graphs", options.most_graphs, "N",
               "Stop after this many attempts to generate a graph, even if time is left.");
  flags.option("--seed", options.seed, "N", "The seed for the graphs; 0 by default. Use a different one each night.");
  add_shard_flag(flags, options.shard);
  add_jobs_flag(flags, options.jobs);
  add_judge_flags(flags, options.judge);
  add_accumulator_flag(flags, options.accumulator);
  add_night_flag(flags, options.night);
  add_report_folder_flag(flags, options.out);

  return [] {
    catch_interrupts();
    Progress progress;
    options.on_warning = print_warning;
    options.on_progress = [&](const HuntRecord& record) { progress.show(summary(record)); };
    options.on_finding = [&](const HuntFinding& finding) {
      progress.clear();
      print_finding(finding);
    };
    const HuntRecord record = value_or_throw(hunt(options));
    progress.clear();
    print_line(summary(record));
    const Results results = record.results();
    print_line(results.headline());
    print_line(text("Results are in ", options.out.native(), " (hunt.json, findings/, junit.xml, index.html)"));
    if (record.run.unfinished.empty()) return results.findings().empty() ? kAllWell : kFinding;
    print_error("interrupted: the findings so far are kept");
    return kFailure;
  };
}

const Command kHunt("hunt", "Search for a backend's bugs with generated graphs, and reduce each one.",
                    "assay hunt --backend onnxruntime --budget 600 --seed 7 --manifest known.yaml --out tonight",
                    define);

}  // namespace
}  // namespace assay::cli
