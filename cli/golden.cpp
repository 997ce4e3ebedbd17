#include "cli/interpreter_flags.h"
#include "cli/reply.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "cli/watchdog.h"
#include "conformance/goldens/jobs/check_goldens.h"
#include "interpreter/common/status.h"
#include "support/wording.h"

namespace assay::cli {
namespace {

const std::vector<std::string> kFormats = {"onnx", "npz", "json", "c"};  // in GoldenFormat's order

ExitStatus make(const GoldenOptions& options) {
  const MadeGoldens made = value_or_throw(make_goldens(options));
  for (const std::string& line : made.notes) print_line(line);
  for (const absl::Status& failure : made.failures) report_failure(failure);
  reply(made.json());
  print_line(text("Wrote ", count_of(made.cases, "case"), " to ", options.out.native(),
                  made.failures.empty() ? "." : text("; ", made.failures.size(), " failed.")));
  if (made.interrupted) print_error("interrupted: run it again with --force to finish");
  return made.failures.empty() && !made.interrupted ? kAllWell : kFailure;
}

ExitStatus check(const GoldenOptions& options) {
  const CheckedGoldens checked = value_or_throw(check_goldens(options));
  for (const std::string& line : checked.unjudged) print_line("not judged: " + line);
  for (const std::string& line : checked.stale) print_line("stale: " + line);
  for (const std::string& line : checked.wrong) print_line("wrong: " + line);
  for (const absl::Status& failure : checked.failures) report_failure(failure);
  reply(checked.json());
  print_line(text("Compared the stored values of ", count_of(checked.cases, "case"), ": ", checked.wrong.size(),
                  " wrong, ", checked.stale.size(), " stale, ", checked.unjudged.size(), " not judged, ",
                  checked.failures.size(), " failed."));
  if (!checked.wrong.empty() || !checked.stale.empty()) return kFinding;
  if (!checked.failures.empty()) return kFailure;
  require(checked.cases + checked.hashed_files > 0 || !checked.unjudged.empty(), options.source.subject.path.native(),
          ": it has no stored outputs to check");
  return kAllWell;
}

Command::Action define_golden(Flags& flags) {
  static GoldenOptions options;
  options.settings.time_limit_seconds = 3600;
  static InterpreterFlags interpreter;
  static std::string format = "onnx";
  static std::string accumulator = "float32";
  static bool only_check = false;
  flags.option("source", options.source.subject.path, "SOURCE", "A model, a case, a suite, or JSON case files.")
      .required();
  flags.flag("--check", only_check, "Write nothing, and report the stored outputs that are wrong or out of date.");
  flags.option("--format", format, "F", "onnx (ONNX's test layout, the default), npz, json or c.").one_of(kFormats);
  add_input_flags(flags, options.source.subject);
  flags.option("--op", options.source.op.name, "NAME",
               "The operator of a JSON case file, if its folder's name does not give it.");
  flags
      .option("--opset", options.source.op.opset, "N",
              "The opset of a JSON case file; by default the one in manifest.json, or else the newest.")
      .at_least(1);
  flags.flag("--unrounded", options.settings.unrounded, "Also store the outputs as float64; implies double precision.");
  flags.flag("--intermediates", options.settings.intermediates, "Also store every value of the main graph.");
  add_accumulator_flag(flags, accumulator);
  flags.option("--c-function", options.c_function, "NAME", "The function that --format c calls; entry by default.");
  interpreter.add_to(flags);
  flags
      .option("--timeout", options.settings.time_limit_seconds, "S",
              "The time limit in seconds for one data set, including its bounds; 3600 by default, 0 for no limit.")
      .at_least(0);
  flags.flag("--force", options.force, "Replace goldens that exist.");
  add_out_flag(flags, options.out);

  return [] {
    RunOptions run;
    interpreter.apply(options.settings.load, run);
    catch_interrupts();
    options.settings.interrupted = was_interrupted;
    options.settings.precision = run.precision;
    options.settings.bounds = bound_settings_for(accumulator);
    options.format = static_cast<GoldenFormat>(std::ranges::find(kFormats, format) - kFormats.begin());
    end_process_on_overrun(options.source.subject.path);
    return only_check ? check(options) : make(options);
  };
}

const Command kGolden("golden", "Write expected outputs with derived tolerances, or check stored ones.",
                      "assay golden model.onnx --dim batch=2 --precision double --out goldens", define_golden);

}  // namespace
}  // namespace assay::cli
