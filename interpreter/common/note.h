#pragma once

#include <string>

#include "reference_ops/core/node.h"

namespace assay {

struct Note {
  NoteKind kind;
  std::string node;  // empty where it concerns the model as a whole
  std::string message;
};

std::string_view to_string(NoteKind kind);
void append_text(std::string& out, const Note& note);

}  // namespace assay
