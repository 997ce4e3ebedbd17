#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

// Our name for an element type, given ours, numpy's or ONNX's: "FLOAT8E4M3FN" gives "float8_e4m3fn".
std::optional<std::string> canonical_type(std::string_view name);
const std::vector<std::string>& type_names();

// "Darwin" gives "macos".
std::optional<std::string> canonical_system(std::string_view name);
const std::vector<std::string>& system_names();

// Equal for two names of one backend or provider: "INTERPRETER" and "reference", "DnnlExecutionProvider" and "DNNL".
std::string canonical_backend(std::string_view name);

// YYYY-MM-DD for a date that can be read in one way only.
std::optional<std::string> canonical_date(std::string_view text);
std::string current_date();

}  // namespace assay
