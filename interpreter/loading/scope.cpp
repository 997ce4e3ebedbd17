#include "interpreter/loading/scope.h"

namespace assay {

int Scope::define(const std::string& name) {
  require(!defines(name), "'", name, "' is defined twice");
  const int slot = root_.frame_size++;
  graph_.slots[name] = slot;
  uses_[slot] = {.step = current_step()};
  return slot;
}

int Scope::read(const std::string& name) {
  const auto own = graph_.slots.find(name);
  if (own == graph_.slots.end()) {
    require(outer_ != nullptr, "'", name, "' is not defined");
    return outer_->read(name);
  }
  LastUse& use = uses_[own->second];
  use.reads = use.step == current_step() ? use.reads + 1 : 1;
  use.step = current_step();
  return own->second;
}

int Scope::keep(const std::string& name) {
  const int slot = read(name);
  if (defines(name)) uses_[slot].kept = true;
  return slot;
}

void Scope::finish() {
  for (const auto& [slot, use] : uses_) {
    (use.kept || use.step < 0 ? graph_.leftovers : graph_.steps[use.step].released).push_back(slot);
  }
  for (int i = 0; i < std::ssize(graph_.steps); ++i) {
    for (Step::Input& input : graph_.steps[i].inputs) {
      const auto use = uses_.find(input.slot);
      input.last_use = use != uses_.end() && !use->second.kept && use->second.step == i && use->second.reads == 1;
    }
  }
}

}  // namespace assay
