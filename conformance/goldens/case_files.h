#pragma once

#include <map>

#include "conformance/goldens/golden.h"

namespace assay {

inline constexpr int kGoldenFormat = 1;

// Content by path within a case's folder.
using FileSet = std::map<std::string, std::string>;

// A case in ONNX's test layout, with a data set for each golden, data.json and provenance.json.
FileSet case_files(const Subject& subject, const std::vector<Golden>& goldens, const GoldenSettings& settings);

// The hash of each file so far, and how the goldens were made.
void add_provenance(const std::vector<Golden>& goldens, const GoldenSettings& settings, FileSet& files);

// Makes the folder whole or not at all. `copies` are further files, by their path within it, that are too large to
// hold.
void write_case_folder(const std::filesystem::path& folder, const FileSet& files, bool replace,
                       const std::map<std::string, std::filesystem::path>& copies = {});
// Refuses what `write_case_folder` would refuse, before any work is done.
void check_may_write(const std::filesystem::path& folder, bool replace);

}  // namespace assay
