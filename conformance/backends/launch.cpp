#include "conformance/backends/launch.h"

#include <unistd.h>

#include "absl/strings/strip.h"
#include "conformance/backends/refusals.h"
#include "conformance/installation.h"
#include "conformance/json.h"
#include "interpreter/common/status.h"
#include "support/digest.h"
#include "support/process.h"

namespace assay {
namespace {

constexpr std::string_view kPythonWorker =
#include "backends/python_worker.py.inc"
    ;

}  // namespace

void check_backend(const BackendOptions& options) {
  at_place(text("backend '", options.backend, "' did not start"), [&] { worker_command(options, {}); });
}

std::string digest_of_backend(const BackendOptions& options) {
  const std::string named = options.backend.substr(options.backend.find(':') + 1);
  if (named == options.backend) return "";
  std::string digests;
  for (const std::string& word : options.backend.starts_with("python:") ? std::vector{named} : split_command(named)) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(word, absent) &&
        (word.ends_with(".py") || word.ends_with(".sh") || access(word.c_str(), X_OK) == 0))
      digests += sha256_of_file(word).value_or("");
  }
  return digests.empty() ? "" : short_digest(digests);
}

std::vector<std::string> worker_command(const BackendOptions& options, const std::filesystem::path& scratch) {
  std::string_view backend = options.backend;
  if (backend == "onnxruntime" || backend == "onnx.reference" || backend.starts_with("python:")) {
    const Json setup = {{"options", options.settings}, {"refusal", kRefusalPattern}, {"bug", kPythonBugPattern}};
    return {options.python.empty() ? default_python() : options.python,
            "-u",
            "-c",
            std::string(kPythonWorker),
            options.backend,
            to_line(setup)};
  }
  require(options.settings.empty(), "--backend-option is for onnxruntime and python:MODULE; ",
          backend == "reference" ? "the reference is the default backend, and has flags of its own"
                                 : "a command takes its options as arguments");
  if (backend == "reference") {
    std::vector<std::string> command = {assay_program(), "worker"};
    command.insert(command.end(), options.reference_flags.begin(), options.reference_flags.end());
    return command;
  }
  if (absl::ConsumePrefix(&backend, "worker:")) return split_command(backend);
  if (absl::ConsumePrefix(&backend, "exec:"))
    return {assay_program(), "worker", text("--exec=", backend), "--scratch", scratch};
  invalid("it is not reference, onnxruntime, onnx.reference, python:MODULE, worker:COMMAND or exec:COMMAND");
}

}  // namespace assay
