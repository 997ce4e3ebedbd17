#pragma once

#include "interpreter/execution/graph.h"
#include "interpreter/execution/note_log.h"

namespace onnx {
class ModelProto;
}

namespace assay {

// Checks a model, finds a kernel for each node, and gives its main graph ready to run.
std::shared_ptr<const Graph> compile_model(const std::shared_ptr<const onnx::ModelProto>& model,
                                           const LoadOptions& options, const std::filesystem::path& folder,
                                           NoteLog& notes);

}  // namespace assay
