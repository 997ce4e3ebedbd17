#pragma once

#include "conformance/subjects/symbolic_sizes.h"

namespace assay {

// The inputs of a language model that must agree on the number of past and new tokens. They are known by the traits of
// the operators that read them or, in a graph of plain operators, by the names that exporters give them.
class DecoderInputs {
 public:
  DecoderInputs(const ModelOutline& outline, const InputRoles& roles);

  // The mask covers the past and the new tokens. A cache has the heads of its attention, and a buffer the room it
  // needs.
  void constrain(SymbolicSizes& sizes) const;

  // What an integer or boolean input holds, if it is one of these: `first` at the start of each row, rising by `step`.
  struct Count {
    int64_t first;
    int64_t step = 0;
  };
  std::optional<Count> count_for(const std::string& input, const std::vector<InputRoles::Use>& uses,
                                 const DimensionSizes& sizes) const;

 private:
  void find_caches();
  void find_new_tokens();
  void size_buffer(const ValueInfo& cache, SymbolicSizes& sizes) const;

  const ModelOutline& outline_;
  const InputRoles& roles_;
  std::vector<const ValueInfo*> caches_;
  bool has_token_input_ = false;
  Dimension past_{.size = 0};
  Dimension new_{.size = 1};
  std::optional<Dimension> total_;
};

}  // namespace assay
