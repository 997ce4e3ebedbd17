#pragma once

#include "conformance/backends/worker.h"

namespace assay {

inline constexpr std::string_view kBackendForms =
    "reference, onnxruntime, onnx.reference, openvino, opencv, tract, tinygrad, python:MODULE, transform:TOOL, "
    "worker:COMMAND or exec:COMMAND";

inline bool is_transform(const BackendOptions& options) { return options.backend.starts_with("transform:"); }
// The interpreter in which a Python backend runs.
std::string python_of(const BackendOptions& options);
// Whether what follows "transform:" is a Python function, and not a command.
bool is_python_transform(std::string_view tool);
// Before such a function, it names the Python worker that answers each model with the bytes of the transformed one.
inline constexpr std::string_view kModelWriterPrefix = "model-writer:";

// Whether it is `exec:` or `transform:`. Its worker is ours, and needs a scratch folder.
inline bool runs_command(const BackendOptions& options) {
  return options.backend.starts_with("exec:") || is_transform(options);
}

// The same backend with its optimizer off, if we know its switch.
std::optional<BackendOptions> without_optimizer(BackendOptions options);

// Throws if the backend is of no known form.
void check_backend(const BackendOptions& options);

// Of the programs and Python files that the backend's own words name by a path; empty if there are none.
std::string digest_of_backend(const BackendOptions& options);

// The command that starts a backend's worker.
std::vector<std::string> worker_command(const BackendOptions& options, const std::filesystem::path& scratch);

}  // namespace assay
