#pragma once

#include "conformance/backends/worker.h"
#include "conformance/diagnosis/model_text.h"
#include "conformance/goldens/golden.h"

namespace assay {

// A Python script that runs each data set on the backend, and fails unless the last gives the expected outputs. It
// holds the model and the values where they are small and plain, and otherwise reads the case's files beside it.
std::string standalone_script(const ModelText& model, const std::vector<Golden>& goldens,
                              const BackendOptions& backend);

// "1, -2.5, nan": at most `limit` elements of a numeric tensor, in as few digits as tell them from their neighbours.
std::string list_elements(const Tensor& tensor, int64_t limit);

}  // namespace assay
