#include "conformance/diagnosis/foreign_nodes.h"

#include "conformance/diagnosis/model_edits.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/node_order.h"

namespace assay {

std::set<int> nodes_without_kernel(const Subject& subject) {
  std::set<int> positions;
  // Loading does not look at the values.
  const auto any_value = [](const std::string&) { return Value(Tensor::zeros(ElementType::kFloat32, {})); };
  for (int position = 0; position < subject.model->graph().node_size(); ++position) {
    const auto& given = subject.model->graph().node(position).output();
    std::vector<std::string> outputs(given.begin(), given.end());
    std::erase(outputs, "");
    const Subject alone = fed_part(subject, {position}, any_value, outputs);
    if (absl::IsUnimplemented(guarded([&] { return alone.load({}); }).status())) positions.insert(position);
  }
  return positions;
}

std::optional<Subject> without_nodes(const Subject& subject, std::set<int>& positions, ValueSource source) {
  const NodeList& nodes = subject.model->graph().node();
  std::map<std::string_view, std::vector<int>> readers;
  for (const ValueInfo& output : subject.outline.outputs) readers.try_emplace(output.name);
  for (int position = 0; position < nodes.size(); ++position) {
    if (positions.contains(position)) continue;
    for (const std::string_view name : names_read(nodes[position])) readers[name].push_back(position);
  }
  std::vector<std::string> needed;
  for (const int position : positions) {
    std::ranges::copy_if(nodes[position].output(), std::back_inserter(needed),
                         [&](const std::string& name) { return !name.empty() && readers.contains(name); });
  }
  const Feeds values = source(needed);
  const size_t left_out = positions.size();
  for (const std::string& name : needed) {
    if (values.contains(name)) continue;
    if (std::ranges::count(subject.outline.outputs, name, &ValueInfo::name) > 0) return std::nullopt;
    positions.insert(readers[name].begin(), readers[name].end());
  }
  if (positions.size() > left_out) return without_nodes(subject, positions, source);

  Subject rest = subject;
  rest.model = std::make_shared<onnx::ModelProto>(*subject.model);
  onnx::GraphProto& graph = *rest.model->mutable_graph();
  graph.clear_node();
  for (int position = 0; position < nodes.size(); ++position) {
    if (!positions.contains(position)) *graph.add_node() = nodes[position];
  }
  for (const std::string& name : needed) add_fed_input(rest, name, values.at(name));
  return rest;
}

}  // namespace assay
