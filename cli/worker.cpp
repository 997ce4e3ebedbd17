#include "cli/interpreter_flags.h"
#include "cli/shared_flags.h"
#include "conformance/backends/serve.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define_worker(Flags& flags) {
  static InterpreterFlags interpreter;
  static std::string command;
  static BackendOptions tool{.backend = ""};
  static std::filesystem::path scratch;
  interpreter.add_to(flags);
  flags.option("--exec", command, "COMMAND", "Run each model with this command instead of the interpreter.");
  flags.option("--transform", tool.backend, "TOOL",
               "Transform each model with this tool, and run the result on the interpreter.");
  add_python_flags(flags, tool);
  flags.option("--scratch", scratch, "DIR", "A folder for the command's files.");

  return [] {
    LoadOptions load;
    RunOptions run;
    interpreter.apply(load, run);
    require((command.empty() && tool.backend.empty()) == scratch.empty(),
            "--exec and --transform need --scratch, and --scratch needs one of them");
    throw_if_error(!tool.backend.empty() ? serve_transform(tool, scratch)
                   : command.empty()     ? serve_reference(load, run)
                                         : serve_command(command, scratch));
    return kAllWell;
  };
}

const Command kWorker("worker", "Serve the worker protocol on file descriptor 3. Other commands start this one.",
                      "assay test --backend 'worker:assay worker --precision double'", define_worker);

}  // namespace
}  // namespace assay::cli
