#pragma once

#include "conformance/backends/worker.h"
#include "conformance/diagnosis/findings.h"
#include "conformance/subjects/subject.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

// Diagnoses the sets in turn, up to the first that has a fault. Gives that one's result, or else the most telling.
Diff diff_each_set(const std::vector<NamedFeeds>& sets, FunctionRef<Diff(size_t)> diff_of);

// Judges each node by itself, on the backend's own inputs to it. The sets run in turn on one prepared model.
Diff diff_on_backend(const Subject& subject, const std::vector<NamedFeeds>& sets, Worker& worker,
                     const BoundSettings& settings);

inline Diff diff_on_backend(const Subject& subject, Worker& worker, const BoundSettings& settings) {
  return diff_on_backend(subject, {{"", subject.feeds}}, worker, settings);
}

}  // namespace assay
