#pragma once

#include "conformance/goldens/golden.h"

namespace assay {

// One data set as numpy's .npz, with arrays named as the files of ONNX's layout are.
std::string serialize_npz(const Golden& golden);

}  // namespace assay
