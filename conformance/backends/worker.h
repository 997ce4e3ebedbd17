#pragma once

#include <functional>
#include <memory>

#include "conformance/backends/protocol.h"

namespace assay {

struct BackendOptions {
  // reference, onnxruntime, onnx.reference, python:MODULE, worker:COMMAND or exec:COMMAND
  std::string backend = "reference";
  std::string python;  // the interpreter that has the backend
  double timeout_seconds = 300;
  std::vector<std::string> reference_flags;  // for our own worker: precision, strictness, limits
  std::function<bool()> interrupted;

  bool is_interrupted() const { return interrupted && interrupted(); }
};

// The parent's end of a backend: it starts the process, keeps the clock, and restarts it when it dies.
// Use it from the thread that made it.
class Worker {
 public:
  // Throws if the backend does not start.
  explicit Worker(BackendOptions options);
  ~Worker();

  const Greeting& greeting() const { return greeting_; }
  const BackendOptions& options() const { return options_; }

  // Whatever the backend does is an outcome; kNotRun if we were interrupted.
  Reply run(const Request& request);

  // The next request gets a new process.
  void retire();

 private:
  class Connection;
  void connect();

  BackendOptions options_;
  Greeting greeting_;
  std::unique_ptr<Connection> connection_;
};

// A request for the model's declared outputs, with the inputs in the model's order.
Request make_request(const onnx::ModelProto& model, const std::filesystem::path& path, const Feeds& feeds);

}  // namespace assay
