#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reference_ops/core/registry.h"

namespace onnx {
class ModelProto;
}

namespace assay {

struct Note {
  NoteKind kind;
  std::string node;  // empty where it concerns the model as a whole
  std::string message;
};

std::string_view to_string(NoteKind kind);
void append_text(std::string& out, const Note& note);

struct LoadOptions {
  // Refuse a model that bends a rule, where we would otherwise run it with a note.
  bool strict = false;
  // The user's own kernels, which win over the built-in ones.
  std::shared_ptr<const Registry> operators;
  // Run ONNX's function body wherever a schema has one: a cross-check on the direct kernels.
  bool prefer_function_bodies = false;
  // Of subgraphs and function calls.
  int max_depth = 100;
};

struct RunOptions {
  Precision precision = Precision::kDeclared;
  // Any values of the main graph; its declared outputs if empty.
  std::vector<std::string> outputs;
  // If false, outputs under double precision keep their float64 storage.
  bool round_outputs = true;
  // For random operators that have none of their own.
  uint64_t seed = 0;
  // No limit if 0.
  double time_limit_seconds = 0;
  // Asked on the calling thread, some twenty times a second: true stops the run.
  std::function<bool()> interrupted;
  // Sees each node of the main graph once it has run, with its position in the model's list of nodes.
  std::function<void(int position, const Node& node)> observer;
};

struct RunResult {
  std::vector<Value> outputs;
  std::vector<Note> notes;  // those from loading too
};

using Feeds = std::map<std::string, Value, std::less<>>;

// A model that is checked and ready to run. Copies are cheap, and any number of threads may run it at once.
class Model {
 public:
  // Binary, or ONNX's text syntax if the name ends in .onnxtxt.
  static absl::StatusOr<Model> load(const std::filesystem::path& path, const LoadOptions& options = {});
  // `folder` holds any external data.
  static absl::StatusOr<Model> parse(std::string_view bytes, const LoadOptions& options = {},
                                     const std::filesystem::path& folder = {});
  static absl::StatusOr<Model> from_proto(const std::shared_ptr<const onnx::ModelProto>& proto,
                                          const LoadOptions& options = {}, const std::filesystem::path& folder = {});

  // Those that must be fed. An input that has an initializer may be fed too, but is not listed.
  const std::vector<ValueInfo>& inputs() const;
  // Of any input; null if there is none of that name.
  const ValueInfo* find_input(std::string_view name) const;
  const std::vector<ValueInfo>& outputs() const;
  // Of every value of the main graph: inputs, initializers and the outputs of its nodes. Sorted.
  std::vector<std::string> value_names() const;

  absl::StatusOr<RunResult> run(const Feeds& feeds, const RunOptions& options = {}) const;

 private:
  struct State;
  static Model compile(const std::shared_ptr<const onnx::ModelProto>& proto, const LoadOptions& options,
                       const std::filesystem::path& folder, std::string file_name);

  std::shared_ptr<const State> state_;
};

}  // namespace assay
