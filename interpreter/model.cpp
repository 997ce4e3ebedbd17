#include "interpreter/model.h"

#include <algorithm>
#include <unordered_set>

#include "interpreter/common/status.h"
#include "interpreter/execution/executor.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/loading/compiler.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Fills in what only the declaration knows: that a value is optional, and the type of an empty container.
Value as_declared(const Value& value, const ValueType& type) {
  if (!type.inner) return value;
  if (type.kind == ValueKind::kOptional) {
    const Value* content = value.kind() == ValueKind::kOptional ? value.optional().content.get() : &value;
    if (content == nullptr || !content->present()) return Optional{};
    return Optional{std::make_shared<const Value>(as_declared(*content, *type.inner))};
  }
  if (value.kind() == ValueKind::kSequence && value.sequence().items.empty()) return Sequence{type.inner->element_type};
  if (value.kind() == ValueKind::kMap && value.map().keys.size() == 0) {
    return Map{Tensor(type.element_type, {0}), Tensor(type.inner->element_type, {0})};
  }
  return value;
}

}  // namespace

struct Model::State {
  std::string file_name;
  bool strict;
  std::shared_ptr<const Graph> graph;
  std::vector<ValueInfo> required_inputs;
  std::map<std::string_view, size_t> input_positions;
  std::vector<Note> notes;

  std::vector<Value> fill_frame(const Feeds& feeds, bool lenient, NoteLog& log) const {
    std::vector<Value> frame(graph->frame_size);
    for (const auto& [name, given] : feeds) {
      const auto position = input_positions.find(name);
      if (position == input_positions.end()) {
        require(lenient && graph->slots.contains(name), "the model has no input '", name, "'");
        const int slot = graph->slots.at(name);
        const bool is_initializer = std::ranges::count(graph->initializers, slot, &std::pair<int, Value>::first) > 0;
        if (is_initializer) frame[slot] = given;
        log.add(NoteKind::kDeviation, "",
                text("'", name, "' is fed, but is not an input; ",
                     is_initializer ? "the feed replaces the initializer" : "the feed is ignored"));
        continue;
      }
      const ValueType& type = graph->inputs[position->second].type;
      Value& value = frame[graph->input_slots[position->second]] = as_declared(given, type);
      if (type.admits(value)) continue;
      const std::string difference = text("input '", name, "' is ", value, ", but the model declares ", type);
      require(lenient, difference);
      log.add(NoteKind::kDeviation, "", difference);
      // Nothing in place of a tensor is an omitted input.
      if (value.kind() == ValueKind::kOptional && !value.optional().content) value = {};
    }
    for (const ValueInfo& input : required_inputs) {
      if (feeds.contains(input.name)) continue;
      require(input.type.kind == ValueKind::kOptional, "input '", input.name, "' (", input.type, ") is missing");
      frame[graph->slots.at(input.name)] = Optional{};
    }
    return frame;
  }

  RunResult run(const Feeds& feeds, const RunOptions& options) const {
    std::vector<int> chosen;
    for (const std::string& name : options.outputs) {
      require(graph->slots.contains(name), "the model has no value '", name, "'");
      chosen.push_back(graph->slots.at(name));
    }
    NoteLog log(strict);
    RunResult result{Executor(options, log)
                         .run_main(*graph, fill_frame(feeds, options.lenient_feeds, log),
                                   chosen.empty() ? graph->output_slots : chosen),
                     notes};
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      Value& value = result.outputs[i];
      if (options.round_outputs && options.precision == Precision::kDouble) value = rounded(value);
      if (!chosen.empty()) continue;
      const auto& [name, type] = graph->outputs[i];
      if (type.kind == ValueKind::kOptional) value = as_declared(value, type);
      if (!type.admits(value))
        log.add(NoteKind::kDeviation, "", text("output '", name, "' is ", value, ", but the model declares ", type));
    }
    result.notes.insert(result.notes.end(), log.notes().begin(), log.notes().end());
    return result;
  }
};

Model Model::compile(const std::shared_ptr<const onnx::ModelProto>& proto, const LoadOptions& options,
                     const std::filesystem::path& folder, std::string file_name) {
  auto state = std::make_shared<State>(std::move(file_name), options.strict);
  NoteLog log(options.strict);
  state->graph = at_place(state->file_name, [&] { return compile_model(proto, options, folder, log); });
  state->notes = log.notes();
  const Graph& graph = *state->graph;
  std::unordered_set<int> initialized;
  for (const auto& [slot, value] : graph.initializers) initialized.insert(slot);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    state->input_positions[graph.inputs[i].name] = i;
    if (!initialized.contains(graph.input_slots[i])) state->required_inputs.push_back(graph.inputs[i]);
  }
  Model model;
  model.state_ = std::move(state);
  return model;
}

absl::StatusOr<Model> Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  return guarded(
      [&] { return compile(read_model_proto(path), options, std::filesystem::absolute(path).parent_path(), path); });
}

absl::StatusOr<Model> Model::parse(std::string_view bytes, const LoadOptions& options,
                                   const std::filesystem::path& folder) {
  return guarded([&] { return compile(parse_model_proto(bytes), options, folder, ""); });
}

absl::StatusOr<Model> Model::from_proto(const std::shared_ptr<const onnx::ModelProto>& proto,
                                        const LoadOptions& options, const std::filesystem::path& folder) {
  return guarded([&] { return compile(proto, options, folder, ""); });
}

const std::vector<ValueInfo>& Model::inputs() const { return state_->required_inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return state_->graph->outputs; }

std::vector<std::string> Model::value_names() const {
  std::vector<std::string> names;
  for (const auto& [name, slot] : state_->graph->slots) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

const ValueInfo* Model::find_input(std::string_view name) const {
  const auto position = state_->input_positions.find(name);
  return position == state_->input_positions.end() ? nullptr : &state_->graph->inputs[position->second];
}

absl::StatusOr<RunResult> Model::run(const Feeds& feeds, const RunOptions& options) const {
  return guarded([&] { return at_place(state_->file_name, [&] { return state_->run(feeds, options); }); });
}

}  // namespace assay
