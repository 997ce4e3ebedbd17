#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/runs/classify_run.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define_classify(Flags& flags) {
  static ClassifyOptions options{.on_warning = print_warning};
  flags
      .option("results", options.results, "RESULTS",
              "JUnit XML, GoogleTest XML or JSON, the scoreboard's report.json, or results.json.")
      .required();
  add_judge_flags(flags, options.judge);
  flags.option("--backend", options.backend, "NAME", "The backend that the results come from.");
  flags.option("--suite", options.suites, "SUITE",
               "Where to find each test's operators and types; the official suite by default.");
  flags.option("--filter", options.filters, "GLOB",
               "The run was limited to the tests whose names match, so the others do not count as missing.");
  add_night_flag(flags, options.night);
  add_report_folder_flag(flags, options.out);

  return [] {
    const Results results = value_or_throw(classify_results(options));
    return print_verdict(results, options.out);
  };
}

const Command kClassify("classify", "Apply manifests to the results of another test runner.",
                        "assay classify junit.xml --manifest unit_test.manifest", define_classify);

}  // namespace
}  // namespace assay::cli
