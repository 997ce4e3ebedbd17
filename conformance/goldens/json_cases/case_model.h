#pragma once

#include "conformance/goldens/json_cases/json_case.h"

namespace assay {

// Makes `test.subject` from the inputs and outputs that are read already and the attributes in `json`, turning what
// the format allows into strict ONNX. Puts `test.outputs` in the model's order.
void build_model(const JsonCaseFile& file, const OrderedJson& json, JsonCase& test);

}  // namespace assay
