#include "absl/strings/str_format.h"
#include "cli/interpreter_flags.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "cli/watchdog.h"
#include "conformance/runs/model_run.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define_run(Flags& flags) {
  static ModelRunOptions options{.run = {.time_limit_seconds = 3600}};
  static InterpreterFlags interpreter;
  flags.option("source", options.subject.path, "MODEL|CASE", "A model file, or a case's folder.").required();
  add_input_flags(flags, options.subject);
  flags.option("--data-set", options.subject.data_set, "K", "Which of a case's data sets to use; 0 by default.")
      .at_least(0);
  flags.option("--output", options.run.outputs, "NAME",
               "Write this value instead of the model's outputs. It may be an intermediate value.");
  interpreter.add_to(flags);
  flags.option("--repeat", options.repeat, "N", "Run N times, and time each.").at_least(1);
  flags
      .option("--timeout", options.run.time_limit_seconds, "S",
              "The time limit in seconds; 3600 by default, 0 for no limit.")
      .at_least(0);
  add_out_flag(flags, options.out);

  return [] {
    interpreter.apply(options.load, options.run);
    options.run.seed = options.subject.seed.value_or(0);
    end_process_on_overrun(options.subject.path);
    const ModelRun run = value_or_throw(run_model(options));
    for (const Note& note : run.result.notes) print_line(text(note));
    for (size_t i = 0; i < run.names.size(); ++i)
      print_line(text("output_", i, ".pb: '", run.names[i], "' is ", run.result.outputs[i]));
    print_line(absl::StrFormat("Ran in %.3g s. Outputs and run.json are in %s", std::ranges::min(run.seconds),
                               options.out.native()));
    return kAllWell;
  };
}

const Command kRun("run", "Run one model on the reference interpreter.",
                   "assay run model.onnx --input x=x.npy --precision double --out outputs", define_run);

}  // namespace
}  // namespace assay::cli
