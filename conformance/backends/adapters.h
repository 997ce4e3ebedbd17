#pragma once

#include <string_view>

// The Python files in adapters/, which are built into the program.
namespace assay {

// The source of the `onnx.backend` module of that name, such as "tract". Empty if there is none.
std::string_view adapter_source(std::string_view backend);

// The source of a module with a function of that name, such as "onnxsim", from model to model. Empty if there is none.
std::string_view transform_source(std::string_view tool);

}  // namespace assay
