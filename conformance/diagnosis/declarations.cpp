#include "conformance/diagnosis/declarations.h"

#include <onnx/onnx_pb.h>
#include <onnx/shape_inference/implementation.h>

#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/schemas.h"

namespace assay {
namespace {

std::map<std::string, std::vector<Dimension>> shapes_in(const onnx::GraphProto& graph) {
  std::map<std::string, std::vector<Dimension>> shapes;
  for (const auto* values : {&graph.input(), &graph.output(), &graph.value_info()}) {
    for (const onnx::ValueInfoProto& value : *values) {
      if (const ValueType type = type_from_proto(value.type()); type.shape) shapes.emplace(value.name(), *type.shape);
    }
  }
  return shapes;
}

// Empty unless the value is a tensor of that rank in every data set.
Ints sizes_along(const std::string& name, size_t axis, size_t rank, const std::vector<Feeds>& values) {
  Ints sizes;
  for (const Feeds& set : values) {
    const auto value = set.find(name);
    if (value == set.end() || value->second.kind() != ValueKind::kTensor) return {};
    const Shape& shape = value->second.tensor().shape();
    if (shape.size() != rank) return {};
    sizes.push_back(shape[axis]);
  }
  return sizes;
}

void set_type(const ValueType& type, onnx::ValueInfoProto& value) {
  value.clear_type();
  type_to_proto(type, *value.mutable_type());
}

}  // namespace

Declarations::Declarations(const Specimen& original, const ReferenceRun& reference) {
  const onnx::ModelProto& model = *original.subject.model;
  for (const onnx::ValueInfoProto& value : model.graph().value_info()) annotated_.insert(value.name());
  if (!original.is_symbolic()) return;
  shapes_ = shapes_in(model.graph());
  Sizes bound;
  for (const auto& [name, shape] : shapes_) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Ints sizes = sizes_along(name, axis, shape.size(), reference.values);
      if (!shape[axis].name.empty() && !sizes.empty())
        reuses_names_ |= bound.emplace(shape[axis].name, sizes).first->second != sizes;
    }
  }
  onnx::ModelProto inferred = model;
  guarded([&] { onnx::shape_inference::InferShapes(inferred, schema_registry()); }).IgnoreError();
  for (auto& [name, shape] : shapes_in(inferred.graph())) {
    for (Dimension& dimension : shape) {
      if (!bound.contains(dimension.name)) dimension.name.clear();
    }
    shapes_.emplace(name, std::move(shape));
  }
}

Declarations Declarations::without_annotations() const {
  Declarations plainer = *this;
  plainer.annotated_.clear();
  return plainer;
}

ValueType Declarations::type_for(const std::string& name, const std::vector<Feeds>& values, Sizes& bound) const {
  ValueType type = type_of(values.back().at(name));
  const size_t rank = type.shape ? type.shape->size() : 0;
  const auto before = shapes_.find(name);
  const bool is_known = before != shapes_.end() && before->second.size() == rank;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Ints sizes = sizes_along(name, axis, rank, values);
    if (sizes.empty()) {
      type.shape.reset();
      break;
    }
    Dimension& dimension = (*type.shape)[axis];
    const bool varies = std::ranges::count(sizes, sizes.front()) < std::ssize(sizes);
    if (!varies && (is_known ? before->second[axis].size >= 0 : !has_symbols())) continue;
    dimension = {-1, is_known ? before->second[axis].name : ""};
    if (bound.emplace(dimension.name, sizes).first->second != sizes && !reuses_names_) dimension.name.clear();
  }
  return type;
}

void Declarations::declare_inputs(Specimen& specimen) const {
  std::vector<Feeds> values = specimen.earlier;
  values.push_back(specimen.subject.feeds);
  Sizes bound;
  for (onnx::ValueInfoProto& input : *specimen.subject.model->mutable_graph()->mutable_input()) {
    if (input.type().has_tensor_type()) set_type(type_for(input.name(), values, bound), input);
  }
  specimen.subject.outline = outline_of(*specimen.subject.model);
}

void Declarations::declare_results(Specimen& specimen, const ReferenceRun& reference) const {
  onnx::GraphProto& graph = *specimen.subject.model->mutable_graph();
  Sizes bound;
  for (const onnx::ValueInfoProto& input : graph.input()) type_for(input.name(), reference.values, bound);
  std::set<std::string> remaining = annotated_;
  for (onnx::ValueInfoProto& output : *graph.mutable_output()) {
    set_type(type_for(output.name(), reference.values, bound), output);
    remaining.erase(output.name());
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (!remaining.contains(name) || reference.values.back().at(name).kind() != ValueKind::kTensor) continue;
      onnx::ValueInfoProto& value = *graph.add_value_info();
      value.set_name(name);
      set_type(type_for(name, reference.values, bound), value);
    }
  }
  specimen.subject.outline = outline_of(*specimen.subject.model);
}

}  // namespace assay
