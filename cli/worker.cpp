#include "cli/shared_flags.h"
#include "conformance/backends/serve.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define(Flags& flags) {
  static InterpreterFlags interpreter;
  static std::string command;
  static std::filesystem::path scratch;
  interpreter.add_to(flags);
  flags.option("--exec", command, "COMMAND", "Serve by running this command, not the interpreter.");
  flags.option("--scratch", scratch, "DIR", "A folder for the command's files.");

  return [] {
    LoadOptions load;
    RunOptions run;
    interpreter.apply(load, run);
    require(command.empty() == scratch.empty(), "--exec and --scratch go together");
    throw_if_error(command.empty() ? serve_reference(load, run) : serve_command(command, scratch));
    return kAllWell;
  };
}

const Command kWorker("worker", "Speak the worker protocol on descriptor 3; other commands start this one.",
                      "assay test --backend 'worker:assay worker --precision double'", define);

}  // namespace
}  // namespace assay::cli
