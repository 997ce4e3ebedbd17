#include "conformance/diagnosis/diff_json.h"

#include <onnx/defs/printer.h>

#include "conformance/diagnosis/batched_run.h"
#include "conformance/diagnosis/diff_text.h"
#include "conformance/installation.h"
#include "conformance/json.h"
#include "conformance/results/results_json.h"

namespace assay {
namespace {

constexpr size_t kLongestAttribute = 200;

// JSON has no NaN or infinity.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(text(value)); }

Json fault_to_json(const Fault& fault, const onnx::ModelProto& model) {
  const bool is_placed = !fault.positions.empty();
  const onnx::NodeProto& named = is_placed ? model.graph().node(fault.named) : onnx::NodeProto::default_instance();
  Json json = {{"node", is_placed ? node_name(model, fault.named) : std::string()},
               {"op", named.op_type()},
               {"position", is_placed ? Json(fault.named) : Json()},
               {"nodes", Json::array()},
               {"positions", fault.positions},
               {"outcome", to_string(fault.outcome)},
               {"output", fault.output},
               {"message", fault.message},
               {"pattern", fault.pattern},
               {"only_when_fused", fault.only_when_hidden},
               {"attributes", Json::array()},
               {"worst", Json::array()}};
  for (const int position : fault.positions) json["nodes"].push_back(node_name(model, position));
  for (const auto& attribute : named.attribute())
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

Json damage_to_json(const PrecisionDamage& damage, const onnx::ModelProto& model) {
  constexpr std::array kCauses = {"range", "rounding", "reader"};
  Json json = {{"type", text(damage.type)},
               {"error", number(damage.error)},
               {"remaining_error", number(damage.remaining_error)},
               {"escaped", damage.is_escaped},
               {"nodes", Json::array()}};
  for (const auto& [position, cause] : damage.culprits) {
    json["nodes"].push_back({{"node", node_name(model, position)},
                             {"op", model.graph().node(position).op_type()},
                             {"cause", kCauses[static_cast<int>(cause)]}});
  }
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
               {"first_nonfinite", nullptr},
               {"missing_values", diff.missing_values},
               {"model_fault", nullptr},
               {"keep_in_float32", Json::array()},
               {"notes", diff.notes}};
  if (!diff.data_set.empty()) json["data_set"] = diff.data_set;
  for (const Fault& fault : diff.faults) json["faults"].push_back(fault_to_json(fault, *subject.model));
  if (diff.unplaced_fault) json["faults"].push_back(fault_to_json(*diff.unplaced_fault, *subject.model));
  for (const NodeError& node : diff.nodes) {
    json["nodes"].push_back({{"node", node.node},
                             {"op", node.op},
                             {"position", node.position},
                             {"judged", node.judged},
                             {"local", number(node.local)},
                             {"accumulated", node.accumulated},
                             {"exact", node.exact}});
    if (node.judged_with) json["nodes"].back()["judged_with"] = node_name(*subject.model, *node.judged_with);
  }
  if (diff.damage) {
    json["model_fault"] = damage_to_json(*diff.damage, *subject.model);
    for (const PrecisionDamage::Culprit& culprit : diff.damage->culprits)
      json["keep_in_float32"].push_back(node_name(*subject.model, culprit.position));
  }
  if (diff.output_noise) {
    json["lossy"] = diff.is_lossy;
    json["output_snr_db"] = number(decibels(*diff.output_noise));
    json["noise"] = Json::array();
    for (const NodeError* node : noisiest_first(diff))
      json["noise"].push_back({{"node", node->node}, {"op", node->op}, {"snr_db", number(decibels(node->noise))}});
  }
  if (const std::optional<int> at = diff.first_nonfinite) {
    json["first_nonfinite"] = {{"node", node_name(*subject.model, *at)},
                               {"op", subject.model->graph().node(*at).op_type()},
                               {"in_reference_too", diff.reference_nonfinite_too}};
  }
  return to_text(json);
}

}  // namespace assay
