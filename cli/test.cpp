#include "cli/interpreter_flags.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "interpreter/common/status.h"
#include "support/wording.h"

namespace assay::cli {
namespace {

Command::Action define_test(Flags& flags) {
  static SuiteOptions options;
  static InterpreterFlags interpreter;
  flags.option("suites", options.suites, "SUITE...",
               "Folders with cases anywhere below them; the official suite by default.");
  add_backend_flags(flags, options.backend);
  add_judge_flags(flags, options.judge);
  flags.option("--filter", options.filters, "GLOB", "Run only the cases whose names match.");
  add_shard_flag(flags, options.shard);
  add_jobs_flag(flags, options.jobs);
  flags.flag("--resume", options.resume, "Continue the interrupted run in the --out folder.");
  add_compare_flags(flags, options.compare);
  interpreter.add_to(flags);
  add_night_flag(flags, options.night);
  add_report_folder_flag(flags, options.out);

  return [] {
    catch_interrupts();
    Progress progress;
    options.backend.reference_flags = interpreter.words();
    if (options.backend.backend != "reference") {
      for (const std::string& flag : options.backend.reference_flags)
        print_warning(text(flag, " has no effect: it applies only to --backend reference"));
    }
    options.on_warning = print_warning;
    int64_t regressions = 0;
    options.on_result = [&](const CaseResult& result, int64_t done, int64_t planned) {
      regressions += result.verdict.test_class == TestClass::kRegression;
      progress.advance(done, planned, regressions > 0 ? text(", ", count_of(regressions, "regression")) : "");
    };
    const Results results = value_or_throw(run_suite(options));
    progress.clear();
    const ExitStatus verdict = print_verdict(results, options.out);
    if (results.is_complete()) return verdict;
    print_error("interrupted: add --resume to finish the run");
    return kFailure;
  };
}

const Command kTest("test", "Run a suite on a backend, and report what to fix first.",
                    "assay test --backend onnxruntime --manifest skips.yaml --baseline last-night --out tonight",
                    define_test);

}  // namespace
}  // namespace assay::cli
