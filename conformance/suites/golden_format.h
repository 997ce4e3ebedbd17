#pragma once

#include <filesystem>

namespace assay {

inline constexpr int kGoldenFormat = 1;
inline constexpr const char* kProvenanceFile = "provenance.json";

// Throws if the folder holds a golden of a later format, whose files may mean something else.
// Another tool's provenance.json is left alone.
void refuse_newer_golden(const std::filesystem::path& folder);

// Also throws if a data set that the golden was written with is gone, since the others would pass for the whole.
void refuse_unusable_golden(const std::filesystem::path& folder);

}  // namespace assay
