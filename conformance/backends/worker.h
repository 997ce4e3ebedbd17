#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "conformance/backends/protocol.h"

namespace assay {

struct BackendOptions {
  // One of launch.h's kBackendForms.
  std::string backend = "reference";
  std::string python;                           // the interpreter that has the backend
  std::map<std::string, std::string> settings;  // --backend-option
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

  // Replaces `options().interrupted`, and gives the old one.
  std::function<bool()> exchange_interrupted(std::function<bool()> interrupted) {
    return std::exchange(options_.interrupted, std::move(interrupted));
  }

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

// A model that the backend prepares once and then runs `runs` times, as an application would, so that whatever it
// wrongly keeps from one run shows in the next. Send the worker nothing else in between.
// An `exec:` command, and a worker that ignores `run` in a request, prepare it for each run.
class PreparedModel {
 public:
  // With an empty path, the model travels in the request.
  PreparedModel(Worker& worker, const onnx::ModelProto& model, std::filesystem::path path, int64_t runs)
      : worker_(worker), model_(model), path_(std::move(path)), runs_(runs) {}

  Reply run(const Feeds& feeds);

 private:
  Worker& worker_;
  const onnx::ModelProto& model_;
  std::filesystem::path path_;
  int64_t runs_;
  int64_t next_ = 0;
};

}  // namespace assay
