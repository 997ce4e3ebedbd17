#include "conformance/diagnosis/model_edits.h"

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

void read_in(onnx::TensorProto& tensor, const std::filesystem::path& folder) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  const Tensor value = tensor_from_proto(tensor, {nullptr, folder});
  tensor.clear_external_data();
  tensor.clear_data_location();
  tensor_to_proto(value, tensor);
}

void read_in(onnx::GraphProto& graph, const std::filesystem::path& folder);

void read_in(NodeList& nodes, const std::filesystem::path& folder) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) read_in(*attribute.mutable_t(), folder);
      if (attribute.has_g()) read_in(*attribute.mutable_g(), folder);
    }
  }
}

void read_in(onnx::GraphProto& graph, const std::filesystem::path& folder) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) read_in(tensor, folder);
  read_in(*graph.mutable_node(), folder);
}

void read_in(onnx::ModelProto& model, const std::filesystem::path& folder) {
  read_in(*model.mutable_graph(), folder);
  for (onnx::FunctionProto& function : *model.mutable_functions()) read_in(*function.mutable_node(), folder);
}

template <class Field, class F>
void remove_where(Field& field, const F& is_unwanted) {
  field.erase(std::remove_if(field.begin(), field.end(), is_unwanted), field.end());
}

}  // namespace

Subject editable_copy(const Subject& subject) {
  Subject copy{subject.name, {}, std::make_shared<onnx::ModelProto>(*subject.model), subject.outline, subject.feeds};
  read_in(*copy.model, subject.folder());
  if (copy.model->ByteSizeLong() > INT_MAX)
    over_limit("with its external data the model is over 2 GiB, too large to edit");
  return copy;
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
  Subject part{subject.name, {}, std::make_shared<onnx::ModelProto>()};
  part.model->set_ir_version(subject.model->ir_version());
  *part.model->mutable_opset_import() = subject.model->opset_import();
  *part.model->mutable_functions() = subject.model->functions();
  onnx::GraphProto& graph = *part.model->mutable_graph();
  graph.set_name(whole.name().empty() ? "part" : whole.name());

  std::set<std::string_view> defined;
  std::set<std::string_view> read;
  for (const int position : positions) {
    const onnx::NodeProto& node = whole.node(position);
    *graph.add_node() = node;
    defined.insert(node.output().begin(), node.output().end());
    for (const std::string_view name : names_read(node)) read.insert(name);
  }
  // A backend may treat constants differently, so they stay constants.
  for (const onnx::TensorProto& tensor : whole.initializer()) {
    if (read.contains(tensor.name()) && !subject.feeds.contains(tensor.name()) && defined.insert(tensor.name()).second)
      *graph.add_initializer() = tensor;
  }
  read_in(*part.model, subject.folder());
  for (const std::string_view name : read) {
    if (defined.contains(name)) continue;
    require(values.contains(name), "there is no value for '", name, "'");
    part.feeds.emplace(name, values.find(name)->second);
  }
  for (const onnx::NodeProto& node : whole.node()) {
    if (traits_of(node.domain(), node.op_type()).constant && node.output_size() == 1 &&
        part.feeds.contains(node.output(0)))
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

Feeds all_values(const Subject& subject, const Model& model, const decltype(RunOptions::observer)& observer) {
  const RunOptions options{.outputs = model.value_names(), .observer = observer};
  RunResult result =
      at_place(subject.model_path.native(), [&] { return value_or_throw(model.run(subject.feeds, options)); });
  Feeds values;
  for (size_t i = 0; i < options.outputs.size(); ++i) values[options.outputs[i]] = std::move(result.outputs[i]);
  return values;
}

}  // namespace assay
