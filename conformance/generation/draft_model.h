#pragma once

#include "conformance/generation/draft.h"
#include "interpreter/model.h"

namespace assay {

// The draft as a one-node model at its operator version's own opset, with its outputs not yet declared.
std::shared_ptr<onnx::ModelProto> draft_to_model(const Draft& draft, const std::string& name, Feeds& feeds);

}  // namespace assay
