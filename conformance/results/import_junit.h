#pragma once

#include "conformance/results/results.h"

namespace assay {

// JUnit XML, as pytest, CTest, GoogleTest and assay write it.
Results import_junit(const std::string& source);

}  // namespace assay
