#include <cstdio>
#include <cstdlib>
#include <exception>

#include "cli/command.h"
#include "cli/reply.h"
#include "cli/terminal.h"
#include "interpreter/common/status.h"

namespace {

// oneTBB's threads start each other, and throw where nothing can catch it if the system refuses one more.
[[noreturn]] void report_uncaught() {
  if (!std::current_exception()) std::abort();
  assay::cli::report_failure(assay::current_exception_status());
  std::_Exit(assay::cli::kFailure);
}

}  // namespace

int main(int count, char** arguments) {
  std::set_terminate(report_uncaught);
  assay::cli::survive_file_size_limit();
  const assay::cli::ExitStatus status = assay::cli::run_command_line(count, arguments);
  if (status == assay::cli::kFailure || (std::fflush(stdout) == 0 && std::ferror(stdout) == 0)) return status;
  assay::cli::print_error("cannot write to standard output");
  return assay::cli::kFailure;
}
