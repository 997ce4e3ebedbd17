#include "conformance/diagnosis/node_judge.h"

#include <cmath>

#include "conformance/comparison/bounded.h"
#include "conformance/comparison/measured_bounds.h"
#include "conformance/diagnosis/error_pattern.h"
#include "conformance/diagnosis/model_edits.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr size_t kWorstShown = 5;
// Their outputs hold elements of their first input alone.
constexpr std::string_view kCopying[] = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose",
                                         "Expand",   "Tile",    "Slice",   "Split",   "Gather"};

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
                     const BoundVerdict& verdict) {
  Fault fault{.output = output, .message = verdict.mismatch->message, .map = verdict.mismatch->map};
  if (!verdict.excess) return fault;
  fault.pattern = describe_pattern(*verdict.excess);
  for (const int64_t i : worst_elements(*verdict.excess, kWorstShown)) {
    fault.worst.push_back({unravel(i, got.tensor().shape()), element<double>(got.tensor(), i),
                           element<double>(bound.exact.tensor(), i), (*verdict.excess)[i]});
  }
  return fault;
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
    const bool is_constant = node.spec().op == "Constant" && proto.output_size() == 1;
    if (is_constant && std::ranges::count(subject.outline.outputs, proto.output(0), &ValueInfo::name) == 0) return;
    order_.push_back(position);
    specs_[position] = &node.spec();
    const bool is_copy = is_constant || (std::ranges::count(kCopying, proto.op_type()) > 0 && proto.input_size() > 0 &&
                                         !computed_.contains(proto.input(0)));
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

  if (group.size() == 1) {
    std::vector<BoundedInput> inputs;
    std::vector<bool> wanted;
    for (const std::string& name : node.input())
      inputs.push_back({name.empty() ? Value() : values.at(name), computed_.contains(name)});
    for (const std::string& name : node.output()) wanted.push_back(!name.empty());
    if (has_bound_rule(*specs_.at(position))) {
      NodeBounds bounds = derive_bounds(*specs_.at(position), inputs, wanted, settings_);
      for (int i = 0; i < node.output_size(); ++i) {
        if (shown.contains(node.output(i))) judged.bounds.emplace_back(node.output(i), std::move(bounds.outputs[i]));
      }
      return judged;
    }
  }
  std::vector<std::string> outputs;
  std::ranges::copy_if(node.output(), std::back_inserter(outputs),
                       [&](const std::string& name) { return shown.contains(name); });
  const Subject part = extract_nodes(subject_, judged.positions, values, outputs);
  ModelBounds bounds = measure_bounds(*part.model, part.load({}), part.feeds, settings_, computed_);
  for (size_t i = 0; i < outputs.size(); ++i) judged.bounds.emplace_back(outputs[i], std::move(bounds.outputs[i]));
  return judged;
}

bool NodeJudge::read_sound_values(const Fault& fault, const Feeds& shown, const Feeds& sound,
                                  const Feeds& values) const {
  const auto is_wrong = [&](std::string_view name) { return shown.contains(name) && !sound.contains(name); };
  if (std::ranges::none_of(names_read(subject_.model->graph().node(fault.positions.back())), is_wrong)) return false;
  const Judged as_group = bound_node(fault.positions.back(), sound, values);
  const Judged alone = bound_node(fault.positions.back(), shown, values);
  bool tells_apart = false;
  for (size_t i = 0; i < as_group.bounds.size(); ++i) {
    const auto& [name, bound] = as_group.bounds[i];
    if (check_bound(shown.at(name), bound).mismatch) return false;
    // The group's bound is the wider one, and clears nobody unless the wrong values would have broken it.
    tells_apart |= check_bound(rounded(alone.bounds[i].second.exact), bound).mismatch.has_value();
  }
  return tells_apart;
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
      for (const auto& [name, bound] : judged->bounds) {
        const Value& got = shown.at(name);
        const BoundVerdict verdict = check_bound(got, bound);
        error.judged |= verdict.mismatch || !demands_nothing(bound);
        error.local = std::max(error.local, verdict.worst_ratio);
        error.accumulated = std::max(error.accumulated, relative_error(got, reference_.at(name)));
        nonfinite[i] |= static_cast<char>(has_nonfinite(got));
        if (!verdict.mismatch || faults[i]) continue;
        faults[i] = describe_fault(name, got, bound, verdict);
        faults[i]->positions = judged->positions;
      }
    }
  });
  Feeds sound = shown;
  for (size_t i = 0; i < order_.size(); ++i) {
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
