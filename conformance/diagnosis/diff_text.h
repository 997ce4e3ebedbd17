#pragma once

#include "conformance/diagnosis/findings.h"

namespace assay {

std::string verdict_of(const Diff& diff);

// What the command prints under the verdict.
std::vector<std::string> details_of(const Diff& diff);

// The nodes and groups that add noise, the noisiest first.
std::vector<const NodeError*> noisiest_first(const Diff& diff);

// The ratio of signal to noise.
double decibels(double relative_noise);

}  // namespace assay
