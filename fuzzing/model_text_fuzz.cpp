// Reads a model in a text encoding, whose extension is the first line, and gives it seeded inputs.
#include "conformance/subjects/seeded_inputs.h"
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "reference_ops/base/memory.h"

namespace assay::fuzzing {

void try_input(std::string_view bytes) {
  set_memory_limit(4 << 20);
  for (const std::string_view extension : {".onnxtxt", ".textproto", ".json"}) {
    if (!bytes.starts_with(text(extension, "\n"))) continue;
    const std::string name = text("model", extension);
    const auto model =
        guarded([&] { return read_model_proto(file_holding(name, bytes.substr(extension.size() + 1))); });
    if (!model.ok()) return expect_clear(model.status(), name);
    Feeds feeds;
    expect_clear(guarded([&] { add_seeded_inputs(**model, 0, {}, feeds); }));
  }
}

}  // namespace assay::fuzzing
