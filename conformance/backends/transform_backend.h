#pragma once

#include "conformance/backends/exec_backend.h"
#include "conformance/backends/worker.h"

namespace assay {

inline constexpr std::string_view kInvalidTransform = "the transformed model is invalid: ";

// A tool that turns a model into another, which our interpreter then runs. An invalid result is an error.
class TransformBackend {
 public:
  // `tool.backend` is what follows "transform:".
  explicit TransformBackend(BackendOptions tool);

  Greeting greeting() const;
  Reply run(const Request& request, const std::filesystem::path& scratch);

 private:
  // Sets `transformed_`, or says why it cannot.
  Reply prepare(const Request& request, const std::filesystem::path& scratch);

  std::optional<Worker> function_;
  std::optional<ExecBackend> command_;
  std::optional<Model> transformed_;
};

}  // namespace assay
