#pragma once

#include "conformance/generation/generate.h"

namespace assay {

struct GeneratedGraphs {
  int64_t graphs = 0;
  int64_t nodes = 0;      // of their main graphs
  int64_t operators = 0;  // different ones
};

// Writes the first `count` graphs of the seed with their goldens, into the folder `graphs`.
absl::StatusOr<GeneratedGraphs> generate_graphs(const GenerateOptions& options, int64_t count);

}  // namespace assay
