#pragma once

#include "conformance/goldens/golden.h"
#include "conformance/goldens/json_cases/case_file.h"

namespace assay {

// What a case says of one output.
struct StatedOutput {
  // Our result in the stated type, which may be a narrower integer than ONNX's. An error if it is not as stated.
  Tensor restate(const Value& result) const;

  std::string key;
  std::optional<ElementType> type;
  std::optional<Shape> shape;
  std::optional<Tensor> stored;
  std::optional<Tolerance> tolerance;  // the output's own, else the case's
  bool allow_nan = false;
};

// One case of a JSON file, as a one-node model. Errors name the key; the caller adds the file and the case.
struct JsonCase {
  static JsonCase read(const JsonCaseFile& file, int index);

  // Also holds the results to what the case says of them, and declares them in the model.
  Golden compute(const GoldenSettings& settings) const;

  Subject subject;
  std::vector<std::pair<std::string, Tensor>> inputs;  // in their stated types
  std::vector<StatedOutput> outputs;                   // in the model's order
  // An input comes from our stand-in for an unpublished formula, so stored outputs belong to other inputs.
  bool has_own_fill = false;
};

}  // namespace assay
