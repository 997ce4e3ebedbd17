#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "interpreter/execution/signature.h"
#include "reference_ops/core/registry.h"

// A graph made ready to run. Names have become slots in a frame, an array of values. The main graph and each function
// call have a frame of their own; a subgraph shares the frame of the graph around it, which is how it sees that scope.
namespace assay {

inline constexpr int kNoSlot = -1;

struct Step {
  struct Input {
    int slot;
    bool last_use;
  };

  NodeSpec spec;
  int position;  // in the model's list of nodes
  Kernel kernel;
  const Signature* signature;  // null without a schema
  absl::InlinedVector<Input, 2> inputs;
  absl::InlinedVector<int, 4> outputs;
  absl::InlinedVector<int, 4> released;  // slots that nothing reads after this step
};

struct Graph : Subgraph {
  int frame_size = 0;  // 0 for a subgraph
  std::vector<int> input_slots;
  std::vector<int> output_slots;
  std::vector<std::pair<int, Value>> initializers;
  std::deque<Step> steps;
  absl::flat_hash_map<std::string, int> slots;  // of the values that it defines itself
  std::vector<int> leftovers;                   // those of them that no step releases
};

}  // namespace assay
