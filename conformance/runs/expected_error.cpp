#include "conformance/runs/expected_error.h"

#include <onnx/onnx_pb.h>
#include <onnx/shape_inference/implementation.h>
#include <re2/re2.h>

#include "conformance/goldens/external_files.h"
#include "conformance/subjects/seeded_inputs.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/loading/schemas.h"
#include "manifests/audit/causes.h"
#include "support/files.h"

namespace assay {
namespace {

// Whether it breaks a rule whatever its inputs are.
bool is_invalid_by_itself(const Case& test) {
  const absl::Status loaded = Model::from_proto(test.model, {.strict = true}, test.model_path.parent_path()).status();
  if (!loaded.ok()) return absl::IsInvalidArgument(loaded);
  onnx::ModelProto inferred = *test.model;
  const onnx::ShapeInferenceOptions strictly(true, 1);
  return !guarded([&] { onnx::shape_inference::InferShapes(inferred, schema_registry(), strictly); }).ok();
}

// A backend must not get away with rejecting the absence of an input.
Feeds all_inputs(const Case& test, const DataSet& data) {
  Feeds feeds = test.read_inputs(data);
  const auto missing = std::ranges::find_if(test.outline.required_inputs, [&](const ValueInfo& input) {
    return !feeds.contains(input.name) && input.type.kind != ValueKind::kOptional;
  });
  if (missing == test.outline.required_inputs.end()) return feeds;
  require(is_invalid_by_itself(test), test.folder.path.native(), ": it stores no value for input '", missing->name,
          "', and the model itself is valid, so there is nothing to reject");
  // The model's fault may lie in an input's declaration.
  guarded([&] { add_seeded_inputs(*test.model, 0, {}, feeds); }).IgnoreError();
  return feeds;
}

Request request_for_unreadable(const std::filesystem::path& path) {
  const absl::StatusOr<std::shared_ptr<onnx::ModelProto>> parsed = guarded([&] { return read_model_proto(path); });
  if (parsed.ok()) return {.model_bytes = (*parsed)->SerializeAsString()};
  // Backends read only the binary form, so a slip in a text file never reaches them.
  if (!has_extension(path, ".onnx")) throw_if_error(parsed.status());
  at_place(path.native(), [&] { refuse_placeholder(value_or_throw(read_file(path)), "an ONNX model"); });
  return {.model_path = std::filesystem::absolute(path)};
}

// A backend would reject the model for want of `git lfs pull`.
void refuse_placeholder_for_weights(const Case& test) {
  Subject subject;
  subject.model = test.model;
  subject.model_path = test.model_path;
  // A location that leads nowhere may be the very fault that the case is about.
  for (const auto& [name, file] : guarded([&] { return external_files(subject); }).value_or(FileCopies())) {
    const std::string start = read_start(file, 1 << 10);
    // Raw numbers may look like any other placeholder.
    if (start.starts_with("version https://"))
      at_place(file.native(), [&] { refuse_placeholder(start, "external data"); });
  }
}

std::vector<Request> requests_for(const Case& test) {
  if (!test.model) return {request_for_unreadable(test.model_path)};
  refuse_placeholder_for_weights(test);
  std::vector<Request> requests;
  for (const DataSet& data : test.data_sets.empty() ? std::vector<DataSet>(1) : test.data_sets)
    requests.push_back(make_request(*test.model, test.model_path, all_inputs(test, data)));
  return requests;
}

// A valid model of one Relu.
Request control_request() {
  onnx::ModelProto model;
  model.set_ir_version(7);
  model.add_opset_import()->set_version(13);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("control");
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type("Relu");
  node.add_input("x");
  node.add_output("y");
  for (const auto& [value, name] : {std::pair(graph.add_input(), "x"), {graph.add_output(), "y"}}) {
    value->set_name(name);
    value->mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    value->mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim()->set_dim_value(2);
  }
  Feeds feeds;
  add_seeded_inputs(model, 0, {}, feeds);
  return make_request(model, {}, feeds);
}

// A command gives its reason only in what it prints.
std::string reason_of(const Reply& reply) {
  return text(reply.message, "\n", message_shape(reply.log.substr(reply.log.rfind('\n') + 1)));
}

// Why an error is no rejection of the model; empty if it is one.
std::string objection_to(const Reply& error, Worker& worker) {
  static const LazyRE2 kOfTheMachine = {
      "MemoryError|ImportError|ModuleNotFoundError|bad_alloc|(?i:out of memory|(failed|unable) to allocate|"
      "cannot allocate memory|error while loading shared libraries|no space left on device)"};
  if (!error.blames_model || RE2::PartialMatch(reason_of(error), *kOfTheMachine))
    return "it is not caused by the model";
  const Reply control = worker.run(control_request());
  if (control.outcome == Outcome::kNotRun) return "the run was interrupted";
  const bool is_the_same = control.outcome == Outcome::kError && reason_of(control) == reason_of(error);
  return is_the_same ? "a valid model of one Relu gets the same error" : "";
}

Reply judge_rejection(Reply reply, Worker& worker) {
  if (reply.outcome == Outcome::kPass) {
    reply.outcome = Outcome::kMismatch;
    reply.message = "the backend gave a result, but the case expects it to be rejected";
  } else if (reply.outcome == Outcome::kError) {
    const std::string objection = objection_to(reply, worker);
    if (objection.empty()) reply.outcome = Outcome::kPass;
    if (!objection.empty())
      reply.message =
          text("this error does not count as rejecting the model, because ", objection, ": ", reply.message);
  }
  return reply;
}

}  // namespace

Reply run_expecting_error(const Case& test, Worker& worker) {
  const absl::StatusOr<std::vector<Request>> requests = guarded([&] { return requests_for(test); });
  if (!requests.ok()) return {Outcome::kInvalid, std::string(requests.status().message())};
  Reply reply;
  for (size_t i = 0; i < requests->size() && reply.outcome == Outcome::kPass; ++i) {
    reply = judge_rejection(worker.run((*requests)[i]), worker);
    if (reply.outcome != Outcome::kPass && requests->size() > 1)
      reply.message = text(test.data_sets[i].name, ": ", reply.message);
  }
  return reply;
}

}  // namespace assay
