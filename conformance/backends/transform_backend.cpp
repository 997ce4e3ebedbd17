#include "conformance/backends/transform_backend.h"

#include <onnx/onnx_pb.h>

#include <cstdio>

#include "absl/strings/str_replace.h"
#include "conformance/backends/launch.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/loading/onnx_checker.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// A command with no placeholder is given the two files as its last arguments.
std::string with_placeholders(const std::string& command) {
  if (command.find("{model}") == std::string::npos && command.find("{output") == std::string::npos)
    return text(command, " {model} {output}");
  require(command.find("{output}") != std::string::npos, "the command has no {output} placeholder");
  return command;
}

Reply invalid_result(std::string_view cause) {
  return {.outcome = Outcome::kError,
          .message = text(kInvalidTransform, absl::StrReplaceAll(cause, {{"\n", " "}})),
          .blames_model = false};
}

// Where we lack something, the tool is not at fault.
Reply failure_of_result(const absl::Status& status) {
  if (!absl::IsUnimplemented(status)) return invalid_result(status.message());
  return {Outcome::kRefused, text("the reference cannot run the transformed model: ", status.message())};
}

}  // namespace

TransformBackend::TransformBackend(BackendOptions tool) {
  if (!is_python_transform(tool.backend)) {
    command_.emplace(with_placeholders(tool.backend));
    return;
  }
  tool.backend = text(kModelWriterPrefix, tool.backend);
  tool.timeout_seconds = 0;  // our own parent keeps the clock
  const absl::Status started = guarded([&] { function_.emplace(std::move(tool)); });
  // Our parent says which backend did not start.
  constexpr std::string_view kPlace = "did not start: ";
  require(started.ok(), started.message().substr(started.ok() ? 0 : started.message().find(kPlace) + kPlace.size()));
}

Greeting TransformBackend::greeting() const {
  return function_ ? function_->greeting() : Greeting{command_->name(), ""};
}

Reply TransformBackend::prepare(const Request& request, const fs::path& scratch) {
  Reply written =
      function_ ? function_->run({request.model_path, request.model_bytes}) : command_->transform(request, scratch);
  if (!written.log.empty()) std::fprintf(stderr, "%s\n", written.log.c_str());
  if (written.outcome != Outcome::kPass) return written;

  const fs::path folder = function_ ? fs::path() : ExecBackend::transformed_model(scratch).parent_path();
  const auto result = guarded([&] {
    if (!function_) return read_model_proto(ExecBackend::transformed_model(scratch));
    const Tensor& bytes = written.outputs.at(0).tensor();
    return parse_model_proto({reinterpret_cast<const char*>(bytes.bytes()), static_cast<size_t>(bytes.size())});
  });
  if (!result.ok())
    return invalid_result(absl::StrReplaceAll(result.status().message(), {{(folder / "").native(), ""}}));

  // A tool need not mend what was wrong with the model that it was given.
  const auto original = [&] {
    return request.model_path.empty() ? parse_model_proto(request.model_bytes) : read_model_proto(request.model_path);
  };
  const bool has_external_data =
      std::ranges::any_of((*result)->graph().initializer(),
                          [](const onnx::TensorProto& tensor) { return tensor.external_data_size() > 0; });
  if (const auto objection = has_external_data ? std::nullopt : checker_objection(**result);
      objection && !checker_objection(*original()))
    return invalid_result(*objection);
  absl::StatusOr<Model> model = Model::from_proto(*result, {.strict = true}, folder);
  if (!model.ok() && !Model::from_proto(original(), {.strict = true}, request.model_path.parent_path()).ok())
    model = Model::from_proto(*result, {}, folder);
  if (!model.ok()) return failure_of_result(model.status());
  transformed_ = *std::move(model);
  return {};
}

Reply TransformBackend::run(const Request& request, const fs::path& scratch) {
  if (request.run == 0) transformed_.reset();
  if (!transformed_) {
    Reply reply = prepare(request, scratch);
    if (reply.outcome != Outcome::kPass) return reply;
  }
  // A tool may drop the inputs that are no longer read, and reorder the outputs.
  Feeds feeds;
  for (const auto& [name, value] : request.inputs) {
    if (transformed_->find_input(name) != nullptr) feeds[name] = value;
  }
  const std::vector<ValueInfo>& outputs = transformed_->outputs();
  absl::StatusOr<RunResult> result = transformed_->run(feeds);
  if (!result.ok()) return failure_of_result(result.status());
  Reply reply;
  for (const ValueInfo& wanted : request.outputs) {
    const auto found = std::ranges::find(outputs, wanted.name, &ValueInfo::name);
    if (found == outputs.end()) return invalid_result(text("it has no output '", wanted.name, "'"));
    reply.outputs.push_back(result->outputs[found - outputs.begin()]);
  }
  for (const Note& note : result->notes) reply.notes.push_back(text(note));
  return reply;
}

}  // namespace assay
