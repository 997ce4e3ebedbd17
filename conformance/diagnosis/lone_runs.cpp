#include "conformance/diagnosis/lone_runs.h"

#include <onnx/onnx_pb.h>

#include <cmath>

#include "conformance/diagnosis/value_errors.h"
#include "interpreter/common/status.h"
#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// Null for a node that has no rule, or lacks an input.
std::unique_ptr<LoneNode> run_alone(const BatchedRun& run, int position, const Feeds& values) {
  const NodeSpec* spec = run.spec(position);
  if (spec == nullptr || !has_bound_rule(*spec)) return nullptr;
  std::vector<Value> inputs;
  for (const std::string& name : run.node(position).input()) {
    const Feeds& holder = values.contains(name) ? values : run.given();
    if (!name.empty() && !holder.contains(name)) return nullptr;
    inputs.push_back(name.empty() ? Value() : holder.at(name));
  }
  std::vector<bool> wanted;
  for (const std::string& name : run.node(position).output()) wanted.push_back(!name.empty());
  absl::StatusOr<std::unique_ptr<LoneNode>> alone =
      guarded([&] { return std::make_unique<LoneNode>(*spec, inputs, wanted); });
  if (absl::IsResourceExhausted(alone.status())) throw_if_error(alone.status());
  return alone.ok() ? *std::move(alone) : nullptr;
}

}  // namespace

Feeds kept_wider(const BatchedRun& run, Feeds shown, int bits) {
  for (const int position : run.order()) {
    const auto& outputs = run.node(position).output();
    const auto has_narrow_value = [&](const std::string& name) {
      return !name.empty() && shown.contains(name) && is_narrow(shown.at(name), bits);
    };
    const std::unique_ptr<LoneNode> alone =
        std::ranges::any_of(outputs, has_narrow_value) ? run_alone(run, position, shown) : nullptr;
    for (int i = 0; alone && i < outputs.size(); ++i) {
      if (!has_narrow_value(outputs[i])) continue;
      const Tensor narrow = shown.at(outputs[i]).tensor();
      // A backend may skip a conversion.
      const Value& ours = traits_of(alone->node().spec()).converts ? alone->node().value(0) : alone->output(i);
      if (!is_numeric_tensor(ours) || ours.tensor().shape() != narrow.shape()) continue;
      const auto wider_if_alike = [type = narrow.type()](double given, double wide) {
        return std::fabs(given - wide) <= ulp(type, given) || given == round_to(type, wide) ? wide : given;
      };
      shown[outputs[i]] = map<double, double, double>(Tensor(narrow.type(), ElementType::kFloat64, narrow.shape()),
                                                      wider_if_alike, narrow, ours.tensor());
    }
  }
  return shown;
}

double inaccuracy(const BatchedRun& run, int position, const Feeds& shown, const BoundSettings& settings) {
  const auto& outputs = run.node(position).output();
  const std::unique_ptr<LoneNode> alone =
      !outputs.empty() && shown.contains(outputs[0]) ? run_alone(run, position, shown) : nullptr;
  if (!alone || !is_numeric_tensor(alone->output(0)) || !is_numeric_tensor(shown.at(outputs[0]))) return 0;
  const Node& node = alone->node();
  const BoundedOutput noise =
      estimate_noise(node.spec(), inputs_of(node), wanted_outputs(node), settings, 0).outputs[0];
  const Array<const double> exact = widen<double>(noise.exact.tensor());
  const Array<const double> got = widen<double>(shown.at(outputs[0]).tensor());
  if (noise.allowance.kind == Allowance::Kind::kAnything || got.shape() != exact.shape()) return 0;
  double errors = 0, usual = 0;
  for (int64_t i = 0; i < exact.size(); ++i) {
    const double deviation =
        (noise.allowance.worst.size() > 0 ? noise.allowance.worst[i] : 0) + ulp(exact.type(), exact[i]);
    if (!std::isfinite(got[i] - exact[i] + deviation)) continue;
    errors += std::fabs(got[i] - exact[i]);
    usual += deviation;
  }
  return usual > 0 ? errors / usual : 0;
}

}  // namespace assay
