#include "conformance/backends/launch.h"

#include <unistd.h>

#include "absl/strings/strip.h"
#include "conformance/backends/adapters.h"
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
constexpr std::string_view kRefusalsModule =
#include "backends/refusals.py.inc"
    ;

// `source` is that of a module which is built in.
std::vector<std::string> python_worker(const BackendOptions& options, std::string_view source) {
  const Json setup = {{"options", options.settings},
                      {"refusal", kRefusalPattern},
                      {"bug", kPythonBugPattern},
                      {"refusals", kRefusalsModule},
                      {"source", source}};
  return {python_of(options), "-u", "-c", std::string(kPythonWorker), options.backend, to_line(setup)};
}

}  // namespace

std::string python_of(const BackendOptions& options) {
  return options.python.empty() ? default_python() : options.python;
}

bool is_python_transform(std::string_view tool) {
  return tool.starts_with("python:") || !transform_source(tool).empty();
}

std::optional<BackendOptions> without_optimizer(BackendOptions options) {
  if (options.backend != "onnxruntime") return std::nullopt;
  std::erase_if(options.settings, [](const auto& setting) {
    return setting.first == "optimization" || setting.first == "graph_optimization_level";
  });
  options.settings["optimization_level"] = "disable";
  return options;
}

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
  if (backend == "onnxruntime" || backend == "onnx.reference" || backend.starts_with("python:") ||
      !adapter_source(backend).empty())
    return python_worker(options, adapter_source(backend));
  if (absl::ConsumePrefix(&backend, kModelWriterPrefix)) return python_worker(options, transform_source(backend));
  const bool transforms = absl::ConsumePrefix(&backend, "transform:");
  if (transforms && is_python_transform(backend)) {
    std::vector<std::string> command = {
        assay_program(), "worker", text("--transform=", backend), "--scratch", scratch, "--python", python_of(options)};
    for (const auto& [key, value] : options.settings) command.push_back(text("--backend-option=", key, "=", value));
    return command;
  }
  require(options.settings.empty(), "--backend-option is for onnxruntime and python:MODULE; ",
          backend == "reference" ? "the reference is the default backend, and has flags of its own"
                                 : "a command takes its options as arguments");
  if (transforms) {
    split_command(backend);  // throws if it is malformed
    return {assay_program(), "worker", text("--transform=", backend), "--scratch", scratch};
  }
  if (backend == "reference") {
    std::vector<std::string> command = {assay_program(), "worker"};
    command.insert(command.end(), options.reference_flags.begin(), options.reference_flags.end());
    return command;
  }
  if (absl::ConsumePrefix(&backend, "worker:")) return split_command(backend);
  if (absl::ConsumePrefix(&backend, "exec:"))
    return {assay_program(), "worker", text("--exec=", backend), "--scratch", scratch};
  invalid("unknown backend; choose from ", kBackendForms);
}

}  // namespace assay
