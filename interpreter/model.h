#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "interpreter/common/options.h"

namespace onnx {
class ModelProto;
}

namespace assay {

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
