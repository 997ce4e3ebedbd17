#pragma once

#include "conformance/backends/worker.h"
#include "conformance/comparison/model_bounds.h"
#include "conformance/subjects/subject.h"

namespace assay {

// How a backend fares on a model that has no stored outputs: the reference and its bounds stand in for them.
// Declares the subject's outputs on the way. Empty if the reference cannot run it.
std::optional<Reply> try_on_backend(Subject& subject, Worker& worker, const BoundSettings& settings);

}  // namespace assay
