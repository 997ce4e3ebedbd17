#pragma once

#include "conformance/generation/generate.h"
#include "conformance/goldens/case_folder.h"
#include "reference_ops/base/function_ref.h"

namespace assay {

// Writes the cases of a suite on several threads, each to its folder below `options.out`. One without files is left
// out.
void write_cases(const GenerateOptions& options, const std::vector<std::filesystem::path>& folders,
                 FunctionRef<FileSet(int64_t)> files_of);

}  // namespace assay
