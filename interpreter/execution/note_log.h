#pragma once

#include <set>

#include "interpreter/common/options.h"

namespace assay {

// Collects notes, each once. When strict, a deviation is an error instead.
class NoteLog {
 public:
  explicit NoteLog(bool strict) : strict_(strict) {}

  void add(NoteKind kind, const std::string& node, std::string_view message) {
    require(!strict_ || kind != NoteKind::kDeviation, message, " (refused because models are checked strictly)");
    if (seen_.insert(text(node, "\n", message)).second) notes_.push_back({kind, node, std::string(message)});
  }

  const std::vector<Note>& notes() const { return notes_; }

 private:
  bool strict_;
  std::set<std::string> seen_;
  std::vector<Note> notes_;
};

}  // namespace assay
