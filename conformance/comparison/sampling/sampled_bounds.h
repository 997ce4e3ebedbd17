#pragma once

#include "conformance/comparison/sampling/perturbed_runs.h"

namespace assay {

// Bounds for each output of any graph, from each element's spread over the perturbed runs.
// `rounded` holds the outputs of an honest run under the same readings, or nothing.
std::vector<BoundedOutput> sample_bounds(const Survey& survey, PerturbedRuns& runs, const std::vector<Value>& rounded);

// From the first of those runs alone, and nowhere wider. Empty where that cannot be promised.
std::vector<BoundedOutput> sample_narrow_bounds(const Survey& survey, PerturbedRuns& runs);

}  // namespace assay
