#include "conformance/diagnosis/diff_json.h"

#include <onnx/defs/printer.h>

#include "conformance/diagnosis/node_judge.h"
#include "conformance/installation.h"
#include "conformance/json.h"
#include "conformance/results/results_json.h"

namespace assay {
namespace {

constexpr size_t kLongestAttribute = 200;

// JSON has no NaN or infinity.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(text(value)); }

Json fault_to_json(const Fault& fault, const onnx::ModelProto& model) {
  const onnx::NodeProto& first = model.graph().node(fault.positions.front());
  Json json = {{"node", node_name(model, fault.positions.front())},
               {"op", first.op_type()},
               {"position", fault.positions.front()},
               {"output", fault.output},
               {"message", fault.message},
               {"pattern", fault.pattern},
               {"only_when_fused", fault.only_when_hidden},
               {"attributes", Json::array()},
               {"worst", Json::array()}};
  for (const int position : fault.positions) json["nodes"].push_back(node_name(model, position));
  for (const auto& attribute : first.attribute())
    json["attributes"].push_back(onnx::ProtoToString(attribute).substr(0, kLongestAttribute));
  for (const Fault::Element& element : fault.worst) {
    json["worst"].push_back({{"index", element.index},
                             {"got", number(element.got)},
                             {"expected", number(element.expected)},
                             {"times_bound", number(element.times_bound)}});
  }
  if (fault.map) json["error_map"] = error_map_to_json(*fault.map);
  return json;
}

}  // namespace

std::string diff_json(const Diff& diff, const Subject& subject) {
  Json json = {{"format", 1},
               {"assay_version", assay_version()},
               {"model", subject.name},
               {"backend", diff.backend},
               {"verdict", diff.verdict},
               {"faults", Json::array()},
               {"nodes", Json::array()},
               {"first_nonfinite", nullptr}};
  for (const Fault& fault : diff.faults) json["faults"].push_back(fault_to_json(fault, *subject.model));
  for (const NodeError& node : diff.nodes) {
    json["nodes"].push_back({{"node", node.node},
                             {"op", node.op},
                             {"position", node.position},
                             {"judged", node.judged},
                             {"local", number(node.local)},
                             {"accumulated", node.accumulated}});
  }
  if (const std::optional<int> at = diff.first_nonfinite) {
    json["first_nonfinite"] = {{"node", node_name(*subject.model, *at)},
                               {"op", subject.model->graph().node(*at).op_type()},
                               {"in_reference_too", diff.reference_nonfinite_too}};
  }
  return to_text(json);
}

}  // namespace assay
