#pragma once

#include "conformance/goldens/golden.h"
#include "reference_ops/recipes/draft.h"

namespace onnx {
class OpSchema;
}

namespace assay {

// An operator's name in the generated suite. A vendor's includes its domain, since ONNX may use the same name.
std::string suite_name(const onnx::OpSchema& schema);

// How a case presents its node to a backend.
enum class Staging {
  kFed,       // one run, with operands as inputs
  kWeights,   // the operands that real models hold as constants are initializers
  kSymbolic,  // three runs of one model, which has symbolic dimensions
};

// Which one-node case to draw.
struct CaseOrder {
  const onnx::OpSchema* schema;
  std::string type;  // of the first input, as the schema spells it
  Flavour flavour;
  std::string name;          // with the seed, it decides the values
  bool may_be_open = false;  // it is kept as drawn, so that backends are still run where ONNX is silent
  Staging staging = Staging::kFed;
};

// The cases of the generated suite for one operator version and type. Each type gets a plain case and one other
// flavour, and the main type every flavour. Each round after the first adds every flavour but the plain one.
// An operator that takes weights has them as constants in one more case, and the main type has a symbolic case.
std::vector<CaseOrder> case_orders(const onnx::OpSchema& schema, const std::string& type, int rounds);

// A case in memory. Its subject can go to a running worker as it is, and `case_files` turns it into a folder's files.
struct DrawnCase {
  Subject subject;              // with its outputs declared, and with the feeds of the first data set
  std::vector<Golden> goldens;  // of each data set
  GoldenSettings settings;
};

// The first of several drafts that is judged and that wrong all-zero outputs would fail, or else the best of them.
// Empty if the recipe skips every draft. If none runs for another reason, it throws the last error.
std::optional<DrawnCase> draw_case(const CaseOrder& order, uint64_t seed);

}  // namespace assay
