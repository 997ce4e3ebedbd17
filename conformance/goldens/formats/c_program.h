#pragma once

#include "conformance/goldens/golden.h"

namespace assay {

// Refuses what cannot name the function under test.
void check_c_function_name(const std::string& function);

// A C99 program that calls `function(inputs..., outputs...)`, as onnx2c declares it, and checks every element.
std::string c_program(const Golden& golden, const std::string& case_name, const std::string& function);

}  // namespace assay
