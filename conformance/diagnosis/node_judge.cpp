#include "conformance/diagnosis/node_judge.h"

#include <cmath>

#include "conformance/diagnosis/error_pattern.h"
#include "conformance/diagnosis/model_edits.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr size_t kWorstShown = 5;

bool is_numeric_tensor(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_numeric(value.element_type());
}

// The largest of what `formula` gives on each pair of elements.
template <class F>
double largest_of(const Tensor& a, const Tensor& b, const F& formula) {
  const Array<const double> values(
      map<double, double, double>(Tensor(ElementType::kFloat64, a.shape()), formula, a, b));
  return std::max(0.0, maximum(values.span()));
}

bool has_nonfinite(const Value& value) {
  return is_numeric_tensor(value) &&
         largest_of(value.tensor(), value.tensor(), [](double x, double) { return std::isfinite(x) ? 0 : 1; }) > 0;
}

double relative_error(const Value& got, const Value& want) {
  if (!is_numeric_tensor(got) || !is_numeric_tensor(want) || got.tensor().shape() != want.tensor().shape()) return 0;
  const double error = largest_of(got.tensor(), want.tensor(),
                                  [](double a, double b) { return std::isfinite(a - b) ? std::fabs(a - b) : 0; });
  return error == 0 ? 0 : error / largest_of(got.tensor(), want.tensor(), [](double a, double b) {
                            return std::isfinite(a - b) ? std::max(std::fabs(a), std::fabs(b)) : 0;
                          });
}

Fault describe_fault(const std::string& output, const Value& got, const BoundedOutput& bound,
                     const Judgement& verdict) {
  Fault fault{.output = output, .message = verdict.mismatch->message, .map = verdict.mismatch->map};
  if (!verdict.excess) return fault;
  fault.pattern = describe_pattern(*verdict.excess);
  for (const int64_t i : worst_elements(*verdict.excess, kWorstShown)) {
    fault.worst.push_back({unravel(i, got.tensor().shape()), element<double>(got.tensor(), i),
                           element<double>(bound.exact.tensor(), i), (*verdict.excess)[i]});
  }
  return fault;
}

bool is_narrow(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_floating(value.element_type()) &&
         info(value.element_type()).bits == 16;
}

}  // namespace

std::string node_name(const onnx::ModelProto& model, int position) {
  const onnx::NodeProto& node = model.graph().node(position);
  const auto output = std::ranges::find_if(node.output(), [](const std::string& name) { return !name.empty(); });
  return !node.name().empty() ? node.name() : output != node.output().end() ? *output : text("node ", position);
}

NodeJudge::NodeJudge(const Subject& subject, const BoundSettings& settings)
    : subject_(subject), settings_(settings), model_(subject.load({})) {
  reference_ = all_values(subject, model_, [&](int position, const Node& node) {
    const onnx::NodeProto& proto = subject.model->graph().node(position);
    // A constant counts as a weight, unless the model gives it as an output.
    const bool is_constant = traits_of(node.spec()).constant && proto.output_size() == 1;
    if (is_constant && std::ranges::count(subject.outline.outputs, proto.output(0), &ValueInfo::name) == 0) return;
    order_.push_back(position);
    specs_[position] = &node.spec();
    const Traits& traits = traits_of(node.spec());
    bool is_copy = is_constant || traits.only_copies(node);
    for (int i = 0; i < proto.input_size(); ++i)
      is_copy &= !traits.copies.has(i) || !computed_.contains(proto.input(i));
    for (const std::string& name : proto.output()) {
      if (name.empty()) continue;
      producers_[name] = position;
      if (!is_copy) computed_.insert(name);
    }
  });
}

std::vector<std::string> NodeJudge::computed_names() const {
  std::vector<std::string> names;
  for (const int position : order_) {
    std::ranges::copy_if(subject_.model->graph().node(position).output(), std::back_inserter(names),
                         [](const std::string& name) { return !name.empty(); });
  }
  return names;
}

NodeJudge::Judged NodeJudge::bound_node(int position, const Feeds& shown, const Feeds& values) const {
  const onnx::NodeProto& node = subject_.model->graph().node(position);
  std::set<int> group = {position};
  for (std::vector<int> open = {position}; !open.empty();) {
    const onnx::NodeProto& reader = subject_.model->graph().node(open.back());
    open.pop_back();
    for (const std::string_view name : names_read(reader)) {
      const auto producer = producers_.find(name);
      if (producer != producers_.end() && !shown.contains(name) && group.insert(producer->second).second)
        open.push_back(producer->second);
    }
  }
  Judged judged;
  std::ranges::copy_if(order_, std::back_inserter(judged.positions),
                       [&](int member) { return group.contains(member); });

  const auto is_shown = [&](const std::string& name) { return shown.contains(name); };
  if (group.size() == 1 && has_bound_rule(*specs_.at(position))) {
    std::vector<BoundedInput> inputs;
    std::vector<bool> wanted;
    for (const std::string& name : node.input())
      inputs.push_back({name.empty() ? Value() : values.at(name), computed_.contains(name)});
    for (const std::string& name : node.output()) wanted.push_back(!name.empty());
    judged.outputs.assign(node.output().begin(), node.output().end());
    judged.bounds = assay::bound_node(*specs_.at(position), inputs, wanted, settings_);
    for (Reading& reading : judged.bounds.readings) {
      for (int i = 0; i < node.output_size(); ++i)
        reading.outputs[i] = is_shown(node.output(i)) ? reading.outputs[i] : BoundedOutput();
    }
    return judged;
  }
  std::ranges::copy_if(node.output(), std::back_inserter(judged.outputs), is_shown);
  const Subject part = extract_nodes(subject_, judged.positions, values, judged.outputs);
  judged.bounds = bound_model(*part.model, part.load({}), part.feeds, settings_, computed_);
  return judged;
}

Judgement NodeJudge::Judged::judge(const Feeds& shown) const {
  std::vector<Value> got;
  got.reserve(outputs.size());
  for (const std::string& name : outputs) got.push_back(shown.contains(name) ? shown.at(name) : Value());
  return judge_outputs(got, bounds, {});
}

std::unique_ptr<LoneNode> NodeJudge::run_alone(int position, const Feeds& values) const {
  const NodeSpec& spec = *specs_.at(position);
  if (!has_bound_rule(spec)) return nullptr;
  const onnx::NodeProto& node = subject_.model->graph().node(position);
  std::vector<Value> inputs;
  for (const std::string& name : node.input()) inputs.push_back(name.empty() ? Value() : values.at(name));
  std::vector<bool> wanted;
  for (const std::string& name : node.output()) wanted.push_back(!name.empty());
  const Kernel& kernel = Registry::built_in().find(qualified_name(spec.domain, spec.op), spec.version)->kernel;
  absl::StatusOr<std::unique_ptr<LoneNode>> run =
      guarded([&] { return std::make_unique<LoneNode>(spec, kernel, inputs, wanted); });
  if (absl::IsResourceExhausted(run.status())) throw_if_error(run.status());
  return run.ok() ? *std::move(run) : nullptr;
}

Feeds NodeJudge::kept_wider(Feeds values) const {
  for (const int position : order_) {
    const auto& outputs = subject_.model->graph().node(position).output();
    const auto has_narrow_value = [&](const std::string& name) { return !name.empty() && is_narrow(values.at(name)); };
    const std::unique_ptr<LoneNode> run =
        std::ranges::any_of(outputs, has_narrow_value) ? run_alone(position, values) : nullptr;
    for (int i = 0; run && i < outputs.size(); ++i) {
      if (!has_narrow_value(outputs[i])) continue;
      const Tensor shown = values.at(outputs[i]).tensor();
      // A backend may skip a conversion.
      const Value& ours = traits_of(run->node().spec()).converts ? run->node().value(0) : run->output(i);
      if (!is_numeric_tensor(ours) || ours.tensor().shape() != shown.shape()) continue;
      const auto wider_if_alike = [type = shown.type()](double narrow, double wide) {
        return std::fabs(narrow - wide) <= ulp(type, narrow) || narrow == round_to(type, wide) ? wide : narrow;
      };
      values[outputs[i]] = map<double, double, double>(Tensor(shown.type(), ElementType::kFloat64, shown.shape()),
                                                       wider_if_alike, shown, ours.tensor());
    }
  }
  return values;
}

int NodeJudge::least_accurate(const Diff& diff, const Feeds& shown) const {
  std::pair<double, int> worst = {0, order_.back()};
  for (const int position : order_) {
    const auto& outputs = subject_.model->graph().node(position).output();
    const std::unique_ptr<LoneNode> run =
        !outputs.empty() && shown.contains(outputs[0]) ? run_alone(position, diff.values) : nullptr;
    if (!run || !is_numeric_tensor(run->output(0)) || !is_numeric_tensor(shown.at(outputs[0]))) continue;
    const Node& node = run->node();
    const BoundedOutput noise =
        estimate_noise(node.spec(), inputs_of(node), wanted_outputs(node), settings_, 0).outputs[0];
    const Array<const double> exact = widen<double>(noise.exact.tensor());
    const Array<const double> got = widen<double>(shown.at(outputs[0]).tensor());
    if (noise.allowance.kind == Allowance::Kind::kAnything || got.shape() != exact.shape()) continue;
    double errors = 0, usual = 0;
    for (int64_t i = 0; i < exact.size(); ++i) {
      const double deviation =
          (noise.allowance.worst.size() > 0 ? noise.allowance.worst[i] : 0) + ulp(exact.type(), exact[i]);
      if (!std::isfinite(got[i] - exact[i] + deviation)) continue;
      errors += std::fabs(got[i] - exact[i]);
      usual += deviation;
    }
    if (usual > 0) worst = std::max(worst, {errors / usual, position});
  }
  return worst.second;
}

bool NodeJudge::read_sound_values(const Fault& fault, const Feeds& shown, const Feeds& sound,
                                  const Feeds& values) const {
  const auto is_wrong = [&](std::string_view name) { return shown.contains(name) && !sound.contains(name); };
  if (std::ranges::none_of(names_read(subject_.model->graph().node(fault.positions.back())), is_wrong)) return false;
  const Judged as_group = bound_node(fault.positions.back(), sound, values);
  const Judged alone = bound_node(fault.positions.back(), shown, values);
  if (as_group.judge(shown).mismatch) return false;
  // The group's bound is the wider one, and clears nobody unless the wrong values would have broken it.
  Feeds from_wrong_values;
  for (size_t i = 0; i < alone.outputs.size(); ++i)
    from_wrong_values[alone.outputs[i]] = rounded(alone.bounds.outputs()[i].exact);
  return as_group.judge(from_wrong_values).mismatch.has_value();
}

Diff NodeJudge::judge(const Feeds& shown) const {
  Diff diff{.values = shown};
  diff.values.insert(reference_.begin(), reference_.end());
  diff.nodes.resize(order_.size());
  std::vector<std::optional<Fault>> faults(order_.size());
  std::vector<char> nonfinite(order_.size());
  parallel_for(std::ssize(order_), 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const onnx::NodeProto& node = subject_.model->graph().node(order_[i]);
      NodeError& error = diff.nodes[i] = {order_[i], node_name(*subject_.model, order_[i]), node.op_type()};
      if (std::ranges::none_of(node.output(), [&](const std::string& name) { return shown.contains(name); })) continue;
      // It cannot be judged if an earlier fault has left it inputs that make no sense.
      const absl::StatusOr<Judged> judged = guarded([&] { return bound_node(order_[i], shown, diff.values); });
      if (absl::IsResourceExhausted(judged.status())) throw_if_error(judged.status());
      if (!judged.ok()) continue;
      const Judgement verdict = judged->judge(shown);
      error.judged = verdict.mismatch || verdict.is_pass();
      error.local = verdict.worst_ratio;
      for (const std::string& name : judged->outputs) {
        if (!shown.contains(name)) continue;
        error.accumulated = std::max(error.accumulated, relative_error(shown.at(name), reference_.at(name)));
        nonfinite[i] |= static_cast<char>(has_nonfinite(shown.at(name)));
      }
      if (!verdict.mismatch) continue;
      const std::string& name = judged->outputs[verdict.output];
      faults[i] = describe_fault(name, shown.at(name), judged->bounds.readings[verdict.reading].outputs[verdict.output],
                                 verdict);
      faults[i]->positions = judged->positions;
    }
  });
  Feeds sound = shown;
  std::optional<Feeds> wider;
  for (size_t i = 0; i < order_.size(); ++i) {
    const auto may_be_wider = [&](std::string_view name) {
      return computed_.contains(std::string(name)) && is_narrow(diff.values.find(name)->second);
    };
    if (faults[i] && faults[i]->positions.size() == 1 &&
        std::ranges::any_of(names_read(subject_.model->graph().node(order_[i])), may_be_wider)) {
      if (!wider) wider = kept_wider(diff.values);
      const absl::StatusOr<Judgement> again =
          guarded([&] { return bound_node(order_[i], shown, *wider).judge(shown); });
      if (again.ok() && !again->mismatch) {
        faults[i].reset();
        diff.nodes[i].local = again->worst_ratio;
      }
    }
    if (faults[i] &&
        !guarded([&] { return read_sound_values(*faults[i], shown, sound, diff.values); }).value_or(false)) {
      diff.faults.push_back(*faults[i]);
      sound.erase(faults[i]->output);
    }
    if (nonfinite[i] == 0 || diff.first_nonfinite) continue;
    diff.first_nonfinite = order_[i];
    const auto& outputs = subject_.model->graph().node(order_[i]).output();
    diff.reference_nonfinite_too = std::ranges::any_of(
        outputs, [&](const std::string& name) { return !name.empty() && has_nonfinite(reference_.at(name)); });
  }
  return diff;
}

}  // namespace assay
