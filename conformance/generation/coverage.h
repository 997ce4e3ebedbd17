#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace onnx {
class OpSchema;
}

namespace assay {

// `all_schemas` without the deprecated ones.
std::vector<const onnx::OpSchema*> current_schemas(bool newer_too, bool vendors_too);

// The types that a schema allows for its first input, or for its first output if it has no input; sorted.
std::vector<std::string> first_types(const onnx::OpSchema& schema);

// A table of the pairs of non-deprecated operator version and first-input type that a suite's nodes use, in Markdown.
// The newer versions are those that the linked libonnx lacks.
absl::StatusOr<std::string> coverage_table(const std::vector<std::filesystem::path>& suites, bool newer_too = false,
                                           bool vendors_too = false);

}  // namespace assay
