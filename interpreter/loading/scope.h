#pragma once

#include "interpreter/execution/graph.h"

namespace assay {

// Turns the names of one graph into slots while it is compiled, and works out when each value can be freed.
class Scope {
 public:
  // `outer` is null for a graph with a frame of its own.
  Scope(Graph& graph, Scope* outer) : graph_(graph), outer_(outer), root_(outer != nullptr ? outer->root_ : graph) {}

  // Makes room for so many more names.
  void reserve(size_t count);
  int define(const std::string& name);
  // A slot with no name that always holds `value`.
  int add_constant(Value value);
  bool defines(const std::string& name) const { return graph_.slots.contains(name); }
  bool is_visible(const std::string& name) const {
    return defines(name) || (outer_ != nullptr && outer_->is_visible(name));
  }

  // Looks a name up for the step that is being added, here or further out.
  int read(const std::string& name);
  // The same for an output of the graph, which no step may free.
  int keep(const std::string& name);

  // Tells each step what it may take and must free.
  void finish();

 private:
  struct LastUse {
    int step = -1;
    int reads = 0;  // by that step and its subgraphs
    bool kept = false;
    std::vector<Step::Input*> branch_reads;  // where that step is an If, the last read in each of its branches
  };

  int current_step() const { return static_cast<int>(graph_.steps.size()) - 1; }

  bool is_branch() const;
  // Null for a value of an outer graph, and for a constant.
  LastUse* own_use(int slot);
  LastUse& use_of(int slot);

  Graph& graph_;
  Scope* outer_;
  Graph& root_;
  // By slot. Slots rise as they are defined, and a list in that order stays in the cache where a hash table would not.
  std::vector<std::pair<int, LastUse>> own_uses_;
  absl::flat_hash_map<int, LastUse> outer_uses_;
};

}  // namespace assay
