#include "conformance/backends/launch.h"

#include "absl/strings/strip.h"
#include "conformance/backends/process.h"
#include "conformance/installation.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

constexpr std::string_view kPythonWorker =
#include "backends/python_worker.py.inc"
    ;

}  // namespace

void check_backend(const BackendOptions& options) {
  at_place(text("backend '", options.backend, "' did not start"), [&] { worker_command(options, {}); });
}

std::vector<std::string> worker_command(const BackendOptions& options, const std::filesystem::path& scratch) {
  std::string_view backend = options.backend;
  if (backend == "reference") {
    std::vector<std::string> command = {assay_program(), "worker"};
    command.insert(command.end(), options.reference_flags.begin(), options.reference_flags.end());
    return command;
  }
  if (backend == "onnxruntime" || backend == "onnx.reference" || backend.starts_with("python:")) {
    return {options.python.empty() ? default_python() : options.python, "-u", "-c", std::string(kPythonWorker),
            options.backend};
  }
  if (absl::ConsumePrefix(&backend, "worker:")) return split_command(backend);
  if (absl::ConsumePrefix(&backend, "exec:"))
    return {assay_program(), "worker", text("--exec=", backend), "--scratch", scratch};
  invalid("it is not reference, onnxruntime, onnx.reference, python:MODULE, worker:COMMAND or exec:COMMAND");
}

}  // namespace assay
