#include "conformance/backends/exec_backend.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "conformance/backends/serve.h"
#include "interpreter/common/status.h"
#include "interpreter/stored_values.h"
#include "interpreter/value_files.h"
#include "support/files.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// From here up, a script's exit status means that its program could not be started, or was killed.
constexpr int kFirstShellStatus = 126;
// But this one is what `return -1` gives.
constexpr int kMinusOneStatus = 255;

bool can_be_started(const std::string& program) {
  if (program.find('/') != std::string::npos) return access(program.c_str(), X_OK) == 0;
  const char* path = std::getenv("PATH");
  for (const std::string_view folder : absl::StrSplit(path != nullptr ? path : "/usr/bin:/bin", ':')) {
    if (access((fs::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

// {inputs} and {outputs} stand for a word each file; the other placeholders may be part of a word.
std::vector<std::string> fill_in(const std::vector<std::string>& words, const fs::path& model, const fs::path& scratch,
                                 const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  std::vector<std::pair<std::string, std::string>> places = {{"{model}", model},
                                                             {"{output}", outputs.empty() ? "" : outputs.front()},
                                                             {"{input_dir}", scratch / "in"},
                                                             {"{output_dir}", scratch / "out"}};
  for (size_t i = 0; i < inputs.size(); ++i) places.emplace_back(text("{input_", i, "}"), inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) places.emplace_back(text("{output_", i, "}"), outputs[i]);
  std::vector<std::string> filled;
  for (const std::string& word : words) {
    const std::vector<std::string> parts = word == "{inputs}"    ? inputs
                                           : word == "{outputs}" ? outputs
                                                                 : std::vector{absl::StrReplaceAll(word, places)};
    filled.insert(filled.end(), parts.begin(), parts.end());
  }
  return filled;
}

std::vector<Value> read_outputs(const std::vector<std::string>& files, const Request& request) {
  for (size_t i = 0; i < files.size(); ++i)
    require(fs::exists(files[i]), "the command succeeded, but did not write output_", i, ".pb");
  const auto values = guarded([&] { return read_output_files({files.begin(), files.end()}, request.outputs); });
  if (values.ok()) return *values;
  // The scratch folder differs from run to run, and is gone by the time anyone reads the message.
  invalid(absl::StripPrefix(values.status().message(), fs::path(files.front()).remove_filename().native()));
}

}  // namespace

ExecBackend::ExecBackend(const std::string& command) : words_(split_command(command)) {
  require(can_be_started(words_.front()), "'", words_.front(), "' is not a program that can be run");
  for (const std::string& word : words_) {
    if (word.find("{model}") != std::string::npos) {
      // The command has no business with our parent.
      fcntl(Process::kChannelDescriptor, F_SETFD, FD_CLOEXEC);
      return;
    }
  }
  invalid("the command has no {model} placeholder");
}

Reply ExecBackend::execute(const Request& request, const fs::path& scratch,
                           const std::vector<std::string>& outputs) const {
  const fs::path model = request.model_path.empty() ? scratch / "model.onnx" : request.model_path;
  std::vector<std::string> inputs;
  const absl::Status laid_out = guarded([&] {
    fs::remove_all(scratch);
    fs::create_directories(scratch / "in");
    fs::create_directories(scratch / "out");
    if (request.model_path.empty()) throw_if_error(write_file(model, request.model_bytes));
    for (const auto& [name, value] : request.inputs) {
      inputs.push_back(scratch / "in" / text("input_", inputs.size(), ".pb"));
      throw_if_error(write_value(inputs.back(), value, name));
    }
  });
  if (!laid_out.ok()) throw ScratchFault{std::string(laid_out.message())};

  const int status = Process(fill_in(words_, model, scratch, inputs, outputs), -1, -1, false).wait();
  if (is_disk_full(scratch)) throw ScratchFault{text(scratch.native(), ": No space left on device")};
  if (status != 0) {
    const Outcome outcome = WIFSIGNALED(status)                     ? Outcome::kCrash
                            : WEXITSTATUS(status) == kRefusedStatus ? Outcome::kRefused
                                                                    : Outcome::kError;
    return {.outcome = outcome,
            .message = text("the command ", describe_exit(status)),
            .blames_model = WEXITSTATUS(status) < kFirstShellStatus || WEXITSTATUS(status) == kMinusOneStatus};
  }
  return {};
}

Reply ExecBackend::transform(const Request& request, const fs::path& scratch) const {
  // The command gets a copy where it can, since some tools write beside their input or over it.
  Request copy{request.model_path, request.model_bytes};
  if (!copy.model_path.empty()) {
    std::string bytes = value_or_throw(read_file(copy.model_path));
    const bool may_have_external_data = bytes.find("location") != std::string::npos;
    if (!may_have_external_data) copy = {{}, std::move(bytes)};
  }
  Reply reply = execute(copy, scratch, {transformed_model(scratch)});
  if (reply.outcome != Outcome::kPass || fs::exists(transformed_model(scratch))) return reply;
  return {.outcome = Outcome::kError, .message = "the command succeeded, but wrote no model", .blames_model = false};
}

Reply ExecBackend::run(const Request& request, const fs::path& scratch) const {
  std::vector<std::string> outputs;
  while (outputs.size() < request.outputs.size())
    outputs.push_back(scratch / "out" / text("output_", outputs.size(), ".pb"));
  if (Reply reply = execute(request, scratch, outputs); reply.outcome != Outcome::kPass) return reply;
  const absl::StatusOr<std::vector<Value>> written = guarded([&] { return read_outputs(outputs, request); });
  if (written.ok()) return {.outputs = *written};
  return {.outcome = Outcome::kError, .message = std::string(written.status().message()), .blames_model = false};
}

}  // namespace assay
