#include "interpreter/common/note.h"

namespace assay {

std::string_view to_string(NoteKind kind) { return kind == NoteKind::kDeviation ? "deviation" : "unspecified"; }

void append_text(std::string& out, const Note& note) {
  out += text(to_string(note.kind), ": ", note.node, note.node.empty() ? "" : ": ", note.message);
}

}  // namespace assay
