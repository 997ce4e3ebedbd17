#include "conformance/diagnosis/probe.h"

#include <deque>

#include "absl/cleanup/cleanup.h"
#include "conformance/diagnosis/model_edits.h"
#include "interpreter/formats/type_proto.h"

namespace assay {
namespace {

// For one batch. What is still in doubt after these counts as missing.
constexpr int kMostAttempts = 24;

Reply checked_reply(Reply reply, const Subject& subject) {
  require(reply.outcome != Outcome::kNotRun, "the run was interrupted");
  const int wanted = subject.model->graph().output_size();
  if (reply.outcome == Outcome::kPass && std::ssize(reply.outputs) != wanted)
    return {Outcome::kError, text("it gave ", reply.outputs.size(), " outputs, not ", wanted)};
  return reply;
}

}  // namespace

Reply run_exposing(const Subject& subject, const std::vector<ValueInfo>& exposed, const std::vector<Feeds>& earlier,
                   Worker& worker) {
  // A copy of the model would double the memory of its weights.
  auto& outputs = *subject.model->mutable_graph()->mutable_output();
  const absl::Cleanup restore = [&, own = outputs.size()] { outputs.DeleteSubrange(own, outputs.size() - own); };
  for (ValueInfo value : exposed) {
    onnx::ValueInfoProto& output = *outputs.Add();
    output.set_name(value.name);
    output.set_doc_string("intermediate");
    value.type.shape.reset();
    if (value.type.kind != ValueKind::kAbsent) type_to_proto(value.type, *output.mutable_type());
  }
  PreparedModel model(worker, *subject.model, file_for_backend(subject), std::ssize(earlier) + 1);
  for (const Feeds& feeds : earlier) model.run(feeds);
  return checked_reply(model.run(subject.feeds), subject);
}

std::vector<Reply> run_in_turn(const Subject& subject, const std::vector<Feeds>& sets, Worker& worker) {
  std::vector<Reply> replies;
  PreparedModel model(worker, *subject.model, file_for_backend(subject), std::ssize(sets));
  for (size_t i = 0; i < sets.size() && (i == 0 || replies.back().outcome == Outcome::kPass); ++i)
    replies.push_back(checked_reply(model.run(sets[i]), subject));
  return replies;
}

void declare_as_in(const BatchedRun& run, Subject& part, bool has_varying_inputs) {
  const onnx::GraphProto& whole = run.subject().model->graph();
  std::map<std::string_view, const onnx::ValueInfoProto*> declared;
  for (const auto* list : {&whole.value_info(), &whole.input(), &whole.output()}) {
    for (const onnx::ValueInfoProto& value : *list) declared[value.name()] = &value;
  }
  onnx::GraphProto& graph = *part.model->mutable_graph();
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    if (declared.contains(input.name()) && declared[input.name()]->has_type()) {
      input = *declared[input.name()];
    } else if (has_varying_inputs && input.type().has_tensor_type()) {
      for (auto& size : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) size.Clear();
    }
    declared.erase(input.name());
  }
  for (onnx::ValueInfoProto& output : *graph.mutable_output()) {
    ValueType type = run.facts(output.name())->type;
    type.shape.reset();
    if (type.kind != ValueKind::kAbsent) type_to_proto(type, *output.mutable_type());
    if (declared.contains(output.name())) output = *declared[output.name()];
    declared.erase(output.name());
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (declared.contains(name)) *graph.add_value_info() = *declared[name];
    }
  }
}

std::optional<Feeds> show_part(const BatchedRun& run, const Subject& subject, const std::vector<int>& positions,
                               const Feeds& inputs, const std::vector<std::string>& outputs, Worker& worker) {
  Subject part = extract_nodes(subject, positions, inputs, outputs);
  declare_as_in(run, part, false);
  const Reply reply = run_exposing(part, {}, {}, worker);
  if (reply.outcome != Outcome::kPass) return std::nullopt;
  Feeds shown;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const BatchedRun::ValueFacts& facts = *run.facts(outputs[i]);
    if (!facts.is_output && !is_shown_as(reply.outputs[i], facts.type)) return std::nullopt;
    shown[outputs[i]] = reply.outputs[i];
  }
  return shown;
}

bool is_shown_as(const Value& value, const ValueType& type) {
  if (type.kind == ValueKind::kAbsent) return value.kind() != ValueKind::kOptional;
  if (type.kind != ValueKind::kTensor) return type.kind == ValueKind::kOptional || value.kind() == type.kind;
  if (value.kind() != ValueKind::kTensor || value.element_type() != type.element_type) return false;
  if (value.tensor().size() == 0 && std::ranges::count(*type.shape, 0, &Dimension::size) == 0) return false;
  // Some backends have no scalars or vectors, and give them as matrices. Others give every value as a flat buffer.
  const int64_t rank = value.tensor().rank();
  return rank == std::ssize(*type.shape) || (type.shape->size() > 1 && rank != 1);
}

bool Probe::can_show(const std::string& name) const {
  const BatchedRun::ValueFacts& facts = *run_.facts(name);
  if (facts.is_output) return true;
  // An empty container does not know its own type.
  const bool has_type = facts.type.kind == ValueKind::kTensor ||
                        (facts.type.inner && facts.type.inner->element_type != ElementType::kUndefined);
  return has_type && !missing_.contains(name) && (shows_settled_values_ || !facts.settled);
}

std::optional<Feeds> Probe::try_to_show(const std::vector<std::string>& names) {
  std::vector<ValueInfo> exposed;
  for (const std::string& name : names) {
    if (can_show(name) && !run_.facts(name)->is_output) exposed.push_back({name, run_.facts(name)->type});
  }
  Reply reply = run_exposing(subject_, exposed, earlier_, worker_);
  has_hung_ |= reply.outcome == Outcome::kTimeout;
  if (reply.outcome != Outcome::kPass) return std::nullopt;
  Feeds shown;
  auto value = reply.outputs.begin();
  for (const ValueInfo& output : subject_.outline.outputs) shown[output.name] = *value++;
  for (const auto& [name, type] : exposed) {
    if (is_shown_as(*value, type)) {
      shown[name] = *value;
    } else {
      missing_.insert(name);
    }
    ++value;
  }
  return shown;
}

// What a backend cannot show mostly goes by the type or by the operator.
std::vector<std::vector<std::string>> Probe::split(const std::vector<std::string>& names) const {
  std::map<std::string, std::vector<std::string>> by_type;
  std::map<std::string, std::vector<std::string>> by_operator;
  for (const std::string& name : names) {
    by_type[text(run_.facts(name)->type.element_type)].push_back(name);
    by_operator[run_.node(run_.facts(name)->producer).op_type()].push_back(name);
  }
  std::vector<std::vector<std::string>> parts;
  for (auto& [key, part] : by_type.size() > 1 ? by_type : by_operator) parts.push_back(std::move(part));
  if (parts.size() > 1) return parts;
  const auto middle = names.begin() + std::ssize(names) / 2;
  return {{names.begin(), middle}, {middle, names.end()}};
}

Feeds Probe::show_most(const std::vector<std::string>& names) {
  std::optional<Feeds> shown = try_to_show(names);
  const auto is_settled = [&](const std::string& name) { return run_.facts(name)->settled && can_show(name); };
  // A backend that works out shapes and constants beforehand may have no tensors for them.
  if (!shown && std::ranges::any_of(names, is_settled)) {
    shows_settled_values_ = false;
    shown = try_to_show(names);
  }
  if (shown) return *std::move(shown);

  std::vector<std::string> accepted;
  std::deque<std::vector<std::string>> doubtful;
  const auto doubt = [&](std::vector<std::string> failed) {
    std::erase_if(failed, [&](const std::string& name) { return !can_show(name) || run_.facts(name)->is_output; });
    if (failed.size() < 2) return missing_.insert(failed.begin(), failed.end());
    for (std::vector<std::string>& part : split(failed)) doubtful.push_back(std::move(part));
  };
  doubt(names);
  for (int attempt = 0; attempt < kMostAttempts && !doubtful.empty() && !has_hung_; ++attempt) {
    std::vector<std::string> more = accepted;
    more.insert(more.end(), doubtful.front().begin(), doubtful.front().end());
    if (std::optional<Feeds> values = try_to_show(more)) {
      shown = std::move(values);
      accepted = std::move(more);
    } else {
      doubt(doubtful.front());
    }
    doubtful.pop_front();
  }
  for (const std::vector<std::string>& part : doubtful) missing_.insert(part.begin(), part.end());
  if (!shown) shown = try_to_show({});
  return std::move(shown).value_or(Feeds());
}

}  // namespace assay
