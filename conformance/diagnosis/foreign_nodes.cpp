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

std::optional<Subject> without_nodes(const Subject& subject, const std::set<int>& positions, ValueSource source) {
  Subject rest = subject;
  rest.model = std::make_shared<onnx::ModelProto>(*subject.model);
  onnx::GraphProto& graph = *rest.model->mutable_graph();
  graph.clear_node();
  std::set<std::string_view> read;
  for (const ValueInfo& output : subject.outline.outputs) read.insert(output.name);
  const NodeList& nodes = subject.model->graph().node();
  for (int position = 0; position < nodes.size(); ++position) {
    if (positions.contains(position)) continue;
    *graph.add_node() = nodes[position];
    for (const std::string_view name : names_read(nodes[position])) read.insert(name);
  }
  std::vector<std::string> needed;
  for (const int position : positions) {
    std::ranges::copy_if(nodes[position].output(), std::back_inserter(needed),
                         [&](const std::string& name) { return !name.empty() && read.contains(name); });
  }
  const Feeds values = source(needed);
  for (const std::string& name : needed) {
    if (!values.contains(name)) return std::nullopt;
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(name);
    type_to_proto(type_of(rest.feeds[name] = values.at(name)), *input.mutable_type());
  }
  return rest;
}

}  // namespace assay
