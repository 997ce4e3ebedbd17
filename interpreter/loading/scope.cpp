#include "interpreter/loading/scope.h"

namespace assay {

int Scope::define(const std::string& name) {
  require(!defines(name), "'", name, "' is defined twice");
  const int slot = root_.frame_size++;
  graph_.slots[name] = slot;
  uses_[slot] = {.step = current_step(), .own = true};
  return slot;
}

int Scope::add_constant(Value value) {
  return graph_.initializers.emplace_back(root_.frame_size++, std::move(value)).first;
}

int Scope::read(const std::string& name) {
  const auto own = graph_.slots.find(name);
  require(own != graph_.slots.end() || outer_ != nullptr, "'", name, "' is not defined");
  const int slot = own != graph_.slots.end() ? own->second : outer_->read(name);
  LastUse& use = uses_[slot];
  if (use.step != current_step()) use = {.step = current_step(), .kept = use.kept, .own = use.own};
  ++use.reads;
  return slot;
}

int Scope::keep(const std::string& name) {
  const int slot = read(name);
  uses_[slot].kept = true;
  return slot;
}

bool Scope::is_branch() const {
  if (outer_ == nullptr) return false;
  const NodeSpec& holder = outer_->graph_.steps.back().spec;
  return holder.op == "If" && holder.domain.empty();
}

void Scope::finish() {
  const auto is_last_read = [](const LastUse& use, int step) {
    return !use.kept && use.step == step && use.reads == 1;
  };
  for (int i = 0; i < std::ssize(graph_.steps); ++i) {
    for (Step::Input& input : graph_.steps[i].inputs) {
      const auto use = uses_.find(input.slot);
      if (use == uses_.end() || !is_last_read(use->second, i)) continue;
      input.last_use = use->second.own;
      if (!use->second.own && is_branch()) outer_->uses_[input.slot].branch_reads.push_back(&input);
    }
  }
  for (const auto& [slot, use] : uses_) {
    if (use.own) (use.kept || use.step < 0 ? graph_.leftovers : graph_.steps[use.step].released).push_back(slot);
    // One branch of an If runs, once, so it may take what nothing reads later: a sequence that a Loop extends under a
    // condition then grows in place. Values of the main graph are left alone, since a caller may ask for any of them.
    if (use.kept || outer_ == nullptr) continue;
    for (Step::Input* input : use.branch_reads) {
      input->last_use = use.own;
      if (!use.own && is_branch()) outer_->uses_[slot].branch_reads.push_back(input);
    }
  }
}

}  // namespace assay
