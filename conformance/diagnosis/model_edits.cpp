#include "conformance/diagnosis/model_edits.h"

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "conformance/goldens/external_files.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/traits.h"
#include "support/scratch_folder.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostBytesReadIn = int64_t{256} << 20;
constexpr size_t kFewestBytesMovedOut = 16 << 20;
// Runtimes look into smaller tensors while they infer shapes, and fail if those are external.
constexpr size_t kSmallestTensorMovedOut = 64 << 10;
constexpr int64_t kPageBytes = 4096;

// The deleter of a staged model. Through it, each model that refers to a scratch folder keeps that folder alive.
struct Stage {
  void operator()(onnx::ModelProto*) {}

  std::shared_ptr<onnx::ModelProto> model;
  std::shared_ptr<const ScratchFolder> folder;
  bool keeps_data_out = false;  // of the models that are made from it
};

void visit_tensors(onnx::GraphProto& graph, FunctionRef<void(onnx::TensorProto&)> visit);

void visit_tensors(NodeList& nodes, FunctionRef<void(onnx::TensorProto&)> visit) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
      if (attribute.has_g()) visit_tensors(*attribute.mutable_g(), visit);
    }
  }
}

void visit_tensors(onnx::GraphProto& graph, FunctionRef<void(onnx::TensorProto&)> visit) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) visit(tensor);
  visit_tensors(*graph.mutable_node(), visit);
}

void read_in(onnx::ModelProto& model, const fs::path& folder) {
  for_each_tensor(model, [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    const Tensor value = tensor_from_proto(tensor, {nullptr, folder});
    tensor.clear_external_data();
    tensor.clear_data_location();
    tensor_to_proto(value, tensor);
  });
}

template <class Field, class F>
void remove_where(Field& field, const F& is_unwanted) {
  field.erase(std::remove_if(field.begin(), field.end(), is_unwanted), field.end());
}

int64_t external_weight_bytes(const onnx::GraphProto& graph) {
  int64_t bytes = 0;
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) continue;
    const int64_t count = element_count(Shape(tensor.dims().begin(), tensor.dims().end()));
    bytes += std::min(count, kMostBytesReadIn + 1) * info(element_type_from_number(tensor.data_type())).bytes;
  }
  return bytes;
}

void put_on_stage(Subject& subject, const std::shared_ptr<const ScratchFolder>& folder) {
  subject.model = std::shared_ptr<onnx::ModelProto>(subject.model.get(), Stage{subject.model, folder});
  subject.model_path = folder->path() / "model.onnx";
}

// Gives a model that was made from `source` the external data that it refers to.
void bring_data(Subject& made, const Subject& source) {
  const Stage* stage = std::get_deleter<Stage>(source.model);
  const bool is_small =
      !(stage != nullptr && stage->keeps_data_out) && external_weight_bytes(made.model->graph()) <= kMostBytesReadIn;
  if (is_small) read_in(*made.model, source.folder());
  // A part reaches the backend in the same way as the whole, or it would word a failure differently.
  if (stage != nullptr) return put_on_stage(made, stage->folder);
  if (is_small) return;
  made.model_path = source.model_path;
  made = staged(made);
}

bool may_move_out(const onnx::TensorProto& tensor) {
  return tensor.raw_data().size() >= kSmallestTensorMovedOut && tensor.data_location() != onnx::TensorProto::EXTERNAL;
}

// Appends a tensor's data to a file, and describes it there.
onnx::TensorProto moved_out(const onnx::TensorProto& tensor, const std::string& location, std::ofstream& file) {
  const int64_t offset = ceil_divide(static_cast<int64_t>(file.tellp()), kPageBytes) * kPageBytes;
  file.seekp(offset).write(tensor.raw_data().data(), std::ssize(tensor.raw_data()));
  onnx::TensorProto external;
  external.set_name(tensor.name());
  external.set_data_type(tensor.data_type());
  *external.mutable_dims() = tensor.dims();
  external.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto add = [&](const std::string& key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *external.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  add("location", location);
  add("offset", std::to_string(offset));
  add("length", std::to_string(tensor.raw_data().size()));
  return external;
}

std::shared_ptr<onnx::ModelProto> copy_without_initializers(onnx::ModelProto& model) {
  google::protobuf::RepeatedPtrField<onnx::TensorProto> aside;
  aside.Swap(model.mutable_graph()->mutable_initializer());
  const absl::Cleanup restore = [&] { aside.Swap(model.mutable_graph()->mutable_initializer()); };
  return std::make_shared<onnx::ModelProto>(model);
}

// The nodes at `positions`, with nothing declared.
Subject bare_part(const Subject& subject, const std::vector<int>& positions) {
  const onnx::GraphProto& whole = subject.model->graph();
  Subject part{subject.name, {}, std::make_shared<onnx::ModelProto>()};
  part.model->set_ir_version(subject.model->ir_version());
  *part.model->mutable_opset_import() = subject.model->opset_import();
  *part.model->mutable_functions() = subject.model->functions();
  onnx::GraphProto& graph = *part.model->mutable_graph();
  graph.set_name(whole.name().empty() ? "part" : whole.name());
  for (const int position : positions) *graph.add_node() = whole.node(position);
  return part;
}

}  // namespace

Subject staged(const Subject& subject) {
  if (std::get_deleter<Stage>(subject.model) != nullptr) return subject;
  const auto folder = std::make_shared<const ScratchFolder>();
  // Runtimes refuse a link to external data, so it has to be a copy.
  for (const auto& [name, source] : external_files(subject)) {
    require(name != "model.onnx", subject.model_path.native(), ": its external data may not be named model.onnx");
    fs::create_directories((folder->path() / name).parent_path());
    fs::copy_file(source, folder->path() / name);
  }
  Subject result = subject;
  put_on_stage(result, folder);
  return result;
}

Subject staged_without_weights(const Subject& subject) {
  Subject result = staged(subject);
  const std::shared_ptr<const ScratchFolder> folder = std::get_deleter<Stage>(result.model)->folder;
  result.model = copy_without_initializers(*subject.model);
  put_on_stage(result, folder);
  std::get_deleter<Stage>(result.model)->keeps_data_out = true;

  const auto& weights = subject.model->graph().initializer();
  auto& copies = *result.model->mutable_graph()->mutable_initializer();
  size_t bytes = 0;
  for (const onnx::TensorProto& tensor : weights) bytes += may_move_out(tensor) ? tensor.raw_data().size() : 0;
  if (bytes < kFewestBytesMovedOut) {
    copies = weights;
    return result;
  }
  std::string location = "weights";
  while (fs::exists(folder->path() / location)) location += "_";
  std::ofstream file(folder->path() / location, std::ios::binary);
  for (const onnx::TensorProto& tensor : weights)
    *copies.Add() = may_move_out(tensor) ? moved_out(tensor, location, file) : tensor;
  require(file.flush().good(), "cannot write ", (folder->path() / location).native());
  return result;
}

fs::path file_for_backend(const Subject& subject) {
  if (std::get_deleter<Stage>(subject.model) == nullptr) return {};
  std::ofstream file(subject.model_path, std::ios::binary);
  require(subject.model->SerializeToOstream(&file) && file.flush().good(), "cannot write ",
          subject.model_path.native());
  return subject.model_path;
}

Subject editable_copy(const Subject& subject) {
  Subject copy{subject.name, {}, std::make_shared<onnx::ModelProto>(*subject.model), subject.outline, subject.feeds};
  bring_data(copy, subject);
  return copy;
}

std::vector<std::string> names_read_from_outside(const onnx::GraphProto& graph, const std::vector<int>& positions) {
  std::set<std::string_view> known;
  for (const int position : positions)
    known.insert(graph.node(position).output().begin(), graph.node(position).output().end());
  std::vector<std::string> names;
  for (const int position : positions) {
    for (const std::string_view name : names_read(graph.node(position))) {
      if (!name.empty() && known.insert(name).second) names.emplace_back(name);
    }
  }
  return names;
}

Subject fed_part(const Subject& subject, const std::vector<int>& positions,
                 FunctionRef<Value(const std::string&)> value_of, const std::vector<std::string>& outputs) {
  Subject part = bare_part(subject, positions);
  part.model_path = subject.model_path;
  for (const std::string& name : names_read_from_outside(subject.model->graph(), positions))
    add_fed_input(part, name, value_of(name));
  for (const std::string& name : outputs) part.model->mutable_graph()->add_output()->set_name(name);
  return part;
}

void tidy_up(Subject& subject) {
  onnx::GraphProto& graph = *subject.model->mutable_graph();
  std::set<std::string, std::less<>> read;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string_view name : names_read(node)) read.emplace(name);
  }
  for (onnx::ValueInfoProto& output : *graph.mutable_output()) {
    read.insert(output.name());
    output.clear_type();
  }
  std::erase_if(subject.feeds, [&](const auto& feed) { return !read.contains(feed.first); });
  remove_where(*graph.mutable_initializer(), [&](const auto& tensor) {
    return !read.contains(tensor.name()) || subject.feeds.contains(tensor.name());
  });
  remove_where(*graph.mutable_sparse_initializer(),
               [&](const auto& tensor) { return !read.contains(tensor.values().name()); });
  graph.clear_value_info();
  const auto declared = std::exchange(*graph.mutable_input(), {});
  for (const auto& [name, value] : subject.feeds) {
    onnx::ValueInfoProto& input = *graph.add_input();
    const auto before = std::ranges::find(declared, name, &onnx::ValueInfoProto::name);
    // An empty container does not know its own type.
    if (before != declared.end() && value.element_type() == ElementType::kUndefined) input = *before;
    if (!input.has_type()) type_to_proto(type_of(value), *input.mutable_type());
    input.set_name(name);
  }
  // From this version on, an initializer need not be an input.
  subject.model->set_ir_version(std::max<int64_t>(subject.model->ir_version(), 4));
  subject.outline = outline_of(*subject.model);
}

Subject extract_nodes(const Subject& subject, const std::vector<int>& positions, const Feeds& values,
                      const std::vector<std::string>& outputs) {
  const onnx::GraphProto& whole = subject.model->graph();
  Subject part = bare_part(subject, positions);
  onnx::GraphProto& graph = *part.model->mutable_graph();

  std::set<std::string_view> defined;
  std::set<std::string_view> read;
  for (const int position : positions) {
    const onnx::NodeProto& node = whole.node(position);
    defined.insert(node.output().begin(), node.output().end());
    for (const std::string_view name : names_read(node)) read.insert(name);
  }
  // A backend may treat constants differently, so they stay constants.
  for (const onnx::TensorProto& tensor : whole.initializer()) {
    if (read.contains(tensor.name()) && !subject.feeds.contains(tensor.name()) && defined.insert(tensor.name()).second)
      *graph.add_initializer() = tensor;
  }
  bring_data(part, subject);
  for (const std::string_view name : read) {
    if (defined.contains(name)) continue;
    require(values.contains(name), "there is no value for '", name, "'");
    part.feeds.emplace(name, values.find(name)->second);
  }
  for (const onnx::NodeProto& node : whole.node()) {
    if (node.input().empty() && node.output_size() == 1 && part.feeds.contains(node.output(0)) &&
        traits_of(node.domain(), node.op_type()).constant)
      freeze_input(part, node.output(0));
  }

  for (const std::string& name : outputs) graph.add_output()->set_name(name);
  for (int i = 0; i < graph.node_size() && outputs.empty(); ++i) {
    for (const std::string& name : graph.node(i).output()) {
      const bool is_given = std::ranges::count(subject.outline.outputs, name, &ValueInfo::name) > 0;
      if (!name.empty() && (is_given || !read.contains(name))) graph.add_output()->set_name(name);
    }
  }
  tidy_up(part);
  return part;
}

void freeze_input(Subject& subject, const std::string& name) {
  auto& initializers = *subject.model->mutable_graph()->mutable_initializer();
  remove_where(initializers, [&](const auto& tensor) { return tensor.name() == name; });
  onnx::TensorProto& frozen = *initializers.Add();
  tensor_to_proto(subject.feeds.at(name).tensor(), frozen);
  frozen.set_name(name);
  subject.feeds.erase(name);
}

void inline_functions(Subject& subject, bool operators_too) {
  onnx::inliner::InlineLocalFunctions(*subject.model);
  if (!operators_too) return;
  // The bodies of some operators depend on the types of their inputs.
  onnx::shape_inference::InferShapes(*subject.model, schema_registry());
  onnx::inliner::InlineSelectedFunctions(*subject.model, *onnx::inliner::FunctionIdSet::Create({}, true),
                                         schema_registry());
}

Feeds named_results(const Subject& subject, const Model& model, const RunOptions& options) {
  RunResult result =
      at_place(subject.model_path.native(), [&] { return value_or_throw(model.run(subject.feeds, options)); });
  Feeds values;
  for (size_t i = 0; i < options.outputs.size(); ++i) values[options.outputs[i]] = std::move(result.outputs[i]);
  return values;
}

Feeds all_values(const Subject& subject, const decltype(RunOptions::observer)& observer) {
  const Model model = subject.load({});
  return named_results(subject, model, {.outputs = model.value_names(), .observer = observer});
}

void add_fed_input(Subject& subject, const std::string& name, const Value& value) {
  onnx::ValueInfoProto& input = *subject.model->mutable_graph()->add_input();
  input.set_name(name);
  type_to_proto(type_of(subject.feeds[name] = value), *input.mutable_type());
}

void for_each_tensor(onnx::ModelProto& model, FunctionRef<void(onnx::TensorProto&)> visit) {
  visit_tensors(*model.mutable_graph(), visit);
  for (onnx::FunctionProto& function : *model.mutable_functions()) visit_tensors(*function.mutable_node(), visit);
}

}  // namespace assay
