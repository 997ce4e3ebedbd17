#pragma once

#include <map>
#include <set>

#include "interpreter/outline.h"
#include "reference_ops/core/traits.h"

namespace onnx {
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace assay {

using DimensionSizes = std::map<std::string, int64_t>;

// What a model's inputs are for, as the traits of the operators that read them say.
class InputRoles {
 public:
  // A node that reads an input's values, perhaps after they have been moved or cast.
  struct Use {
    const onnx::NodeProto* node;
    const Traits* traits;
    int position;
  };

  explicit InputRoles(const onnx::GraphProto& graph);

  std::vector<Use> uses_of(const std::string& input) const;
  // Whether a use has it among the inputs that this trait names.
  static bool any_is(const std::vector<Use>& uses, InputSet Traits::* role);
  // The size of the smallest table that the uses index; 1 for a table of unknown size. Empty if they index none.
  std::optional<int64_t> index_limit(const std::vector<Use>& uses, const DimensionSizes& sizes) const;
  // The head size of a cache, from the declared output of the attention that reads it.
  std::optional<int64_t> head_size(const std::string& cache) const;
  // The size along an axis, counted from the end, of a value that the input is joined with.
  std::optional<int64_t> joined_size(const ValueInfo& input, int64_t axis) const;
  // How many tokens a cache must hold, if its attention keeps only the latest.
  std::optional<int64_t> sliding_window(const std::string& cache) const;
  // Whether its attention is told how many of its rows are past tokens.
  bool is_told_past_length(const std::string& cache) const;

 private:
  void add_graph(const onnx::GraphProto& graph);
  int64_t table_size(const onnx::NodeProto& node, const IndexInput& index, const DimensionSizes& sizes) const;

  std::multimap<std::string, Use> readers_;
  std::map<std::string, std::vector<Dimension>> shapes_;
};

}  // namespace assay
