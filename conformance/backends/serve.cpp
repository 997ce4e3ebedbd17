#include "conformance/backends/serve.h"

#include <unistd.h>

#include <cstring>
#include <utility>

#include "conformance/backends/exec_backend.h"
#include "conformance/backends/protocol.h"
#include "conformance/backends/transform_backend.h"
#include "conformance/installation.h"
#include "interpreter/common/status.h"
#include "support/draft_file.h"
#include "support/process.h"

namespace assay {
namespace {

struct HungUp {};

class Channel : public ByteSource {
 public:
  static void send(std::string_view message) {
    if (!write_fully(Process::kChannelDescriptor, message))
      invalid("cannot write to descriptor 3 (", std::strerror(errno),
              "): `assay worker` must be started by another command, such as `assay test`");
  }

 private:
  void receive(std::string& buffer) override {
    char chunk[1 << 16];
    const ssize_t count = read(Process::kChannelDescriptor, chunk, sizeof(chunk));
    if (count <= 0) throw HungUp();
    buffer.append(chunk, count);
  }
};

void serve(const Greeting& greeting, FunctionRef<Reply(const Request&)> answer) {
  Channel channel;
  Channel::send(encode(greeting));
  try {
    while (true) {
      const Request request = read_request(channel);
      const absl::StatusOr<std::string> reply = guarded([&] { return encode(answer(request)); });
      const Outcome failure = absl::IsUnimplemented(reply.status()) ? Outcome::kRefused : Outcome::kError;
      Channel::send(reply.ok() ? *reply
                               : encode(Reply{.outcome = failure,
                                              .message = std::string(reply.status().message()),
                                              .blames_model = !absl::IsResourceExhausted(reply.status())}));
    }
  } catch (const HungUp&) {
    return;
  } catch (const ScratchFault& fault) {
    invalid(fault.message, "; set TMPDIR to put the command's temporary files elsewhere");
  }
}

// `kept` is the model of the request before, where that announced more runs.
Reply interpret(const Request& request, const LoadOptions& load, const RunOptions& run, std::optional<Model>& kept) {
  std::optional<Model> model = std::exchange(kept, std::nullopt);
  if (request.run == 0) model.reset();
  if (!model) {
    model = value_or_throw(request.model_path.empty() ? Model::parse(request.model_bytes, load)
                                                      : Model::load(request.model_path, load));
  }
  if (request.run + 1 < request.runs) kept = model;
  RunResult result = value_or_throw(model->run({request.inputs.begin(), request.inputs.end()}, run));
  Reply reply{.outputs = std::move(result.outputs)};
  for (const Note& note : result.notes) reply.notes.push_back(text(note));
  return reply;
}

}  // namespace

absl::Status serve_reference(const LoadOptions& load, const RunOptions& run) {
  return guarded([&] {
    std::optional<Model> kept;
    serve({"reference", assay_version()}, [&](const Request& request) {
      try {
        return interpret(request, load, run, kept);
      } catch (const Error& error) {
        // The parent knows the file, and messages that name none can be compared from machine to machine.
        std::string_view message = error.what();
        if (message.starts_with(request.model_path.native() + ": "))
          message.remove_prefix(request.model_path.native().size() + 2);
        throw Error(error.category(), std::string(message));
      }
    });
  });
}

absl::Status serve_command(const std::string& command, const std::filesystem::path& scratch) {
  return guarded([&] {
    const ExecBackend backend(command);
    serve({backend.name(), ""}, [&](const Request& request) { return backend.run(request, scratch / "case"); });
  });
}

absl::Status serve_transform(const BackendOptions& tool, const std::filesystem::path& scratch) {
  return guarded([&] {
    TransformBackend backend(tool);
    serve(backend.greeting(), [&](const Request& request) { return backend.run(request, scratch / "case"); });
  });
}

}  // namespace assay
