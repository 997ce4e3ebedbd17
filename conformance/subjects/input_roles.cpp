#include "conformance/subjects/input_roles.h"

#include <algorithm>

#include <onnx/onnx_pb.h>

namespace assay {
namespace {

std::vector<Dimension> shape_of(const onnx::TensorProto& tensor) {
  std::vector<Dimension> shape;
  for (const int64_t size : tensor.dims()) shape.push_back({.size = size});
  return shape;
}

std::vector<Dimension> shape_of(const onnx::TensorShapeProto& declared) {
  std::vector<Dimension> shape;
  for (const auto& dim : declared.dim())
    shape.push_back({.size = dim.has_dim_value() ? dim.dim_value() : -1, .name = dim.dim_param()});
  return shape;
}

int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name, int64_t fallback) {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
  return found == node.attribute().end() ? fallback : found->i();
}

}  // namespace

InputRoles::InputRoles(const onnx::GraphProto& graph) { add_graph(graph); }

void InputRoles::add_graph(const onnx::GraphProto& graph) {
  for (const auto* values : {&graph.value_info(), &graph.output(), &graph.input()}) {
    for (const auto& value : *values) {
      if (value.type().tensor_type().has_shape()) shapes_[value.name()] = shape_of(value.type().tensor_type().shape());
    }
  }
  for (const auto& tensor : graph.initializer()) shapes_[tensor.name()] = shape_of(tensor);
  for (const onnx::NodeProto& node : graph.node()) {
    const Traits& traits = traits_of(node.domain(), node.op_type());
    for (int i = 0; i < node.input_size(); ++i) {
      if (!node.input(i).empty()) readers_.emplace(node.input(i), Use{&node, &traits, i});
    }
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) add_graph(attribute.g());
    }
    // A table is often a Constant, or stored in a narrower type.
    if (node.output_size() != 1) continue;
    if (traits.constant && node.attribute_size() == 1 && node.attribute(0).has_t())
      shapes_[node.output(0)] = shape_of(node.attribute(0).t());
    const bool keeps_shape = traits.converts || traits.dequantizes || (traits.elementwise && node.input_size() == 1);
    if (keeps_shape && node.input_size() > 0 && shapes_.contains(node.input(0)))
      shapes_[node.output(0)] = shapes_.at(node.input(0));
  }
}

std::vector<InputRoles::Use> InputRoles::uses_of(const std::string& input) const {
  std::vector<Use> uses;
  std::set<std::string> seen = {input};
  for (std::vector<std::string> waiting = {input}; !waiting.empty();) {
    const auto [begin, end] = readers_.equal_range(waiting.back());
    waiting.pop_back();
    for (auto reader = begin; reader != end; ++reader) {
      const Use& use = uses.emplace_back(reader->second);
      if (!use.traits->copies.has(use.position) && !(use.traits->converts && use.position == 0)) continue;
      for (const std::string& output : use.node->output()) {
        if (seen.insert(output).second) waiting.push_back(output);
      }
    }
  }
  return uses;
}

bool InputRoles::any_is(const std::vector<Use>& uses, InputSet Traits::* role) {
  return std::ranges::any_of(uses, [&](const Use& use) { return (use.traits->*role).has(use.position); });
}

std::optional<int64_t> InputRoles::index_limit(const std::vector<Use>& uses, const DimensionSizes& sizes) const {
  std::optional<int64_t> limit;
  for (const Use& use : uses) {
    for (const IndexInput& index : use.traits->indices) {
      if (index.input == use.position) limit = std::min(limit.value_or(INT64_MAX), table_size(*use.node, index, sizes));
    }
  }
  return limit;
}

int64_t InputRoles::table_size(const onnx::NodeProto& node, const IndexInput& index,
                               const DimensionSizes& sizes) const {
  if (index.into == kNoInput || index.into >= node.input_size()) return 1;
  const auto known = shapes_.find(node.input(index.into));
  if (known == shapes_.end() || known->second.empty()) return 1;
  Shape shape;
  for (const Dimension& dim : known->second)
    shape.push_back(dim.size >= 0 ? dim.size : sizes.contains(dim.name) ? sizes.at(dim.name) : 1);
  const int64_t axis =
      index.axis_attribute.empty() ? index.axis : integer_attribute(node, index.axis_attribute, index.axis);
  return std::max<int64_t>(index.tuples ? std::ranges::min(shape) : shape[normalize_axis(axis, std::ssize(shape))], 1);
}

std::optional<int64_t> InputRoles::head_size(const std::string& cache) const {
  for (const auto& [node, traits, position] : uses_of(cache)) {
    if (!traits->caches.has(position) || node->output_size() == 0) continue;
    const auto known = shapes_.find(node->output(0));
    if (known == shapes_.end() || known->second.empty()) continue;
    const int64_t width = known->second.back().size;
    const int64_t heads = known->second.size() == 4 ? 1 : integer_attribute(*node, traits->heads_attribute, 0);
    if (width > 0 && heads > 0 && width % heads == 0) return width / heads;
  }
  return std::nullopt;
}

std::optional<int64_t> InputRoles::joined_size(const ValueInfo& input, int64_t axis) const {
  for (const auto& [node, traits, position] : uses_of(input.name)) {
    if (node->input(position) != input.name || !traits->copies.has(position)) continue;
    for (int other = 0; other < node->input_size(); ++other) {
      const auto known = shapes_.find(node->input(other));
      if (!traits->copies.has(other) || known == shapes_.end() || known->second.size() != input.type.shape->size())
        continue;
      if (const int64_t size = known->second.end()[axis].size; size > 0) return size;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> InputRoles::sliding_window(const std::string& cache) const {
  for (const auto& [node, traits, position] : uses_of(cache)) {
    if (traits->caches.has(position) && integer_attribute(*node, traits->sliding_cache.flag, 0) != 0)
      return std::max<int64_t>(integer_attribute(*node, traits->sliding_cache.window, 1), 1);
  }
  return std::nullopt;
}

bool InputRoles::is_told_past_length(const std::string& cache) const {
  for (const auto& [node, traits, position] : uses_of(cache)) {
    for (int i = 0; i < node->input_size() && traits->caches.has(position); ++i) {
      if (traits->past_lengths.has(i) && !node->input(i).empty()) return true;
    }
  }
  return false;
}

}  // namespace assay
