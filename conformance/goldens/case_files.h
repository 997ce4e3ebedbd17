#pragma once

#include <map>

#include "conformance/goldens/golden.h"

namespace assay {

inline constexpr int kGoldenFormat = 1;

// Content by path within a case's folder.
using FileSet = std::map<std::string, std::string>;

// Files that are too large to hold: where each lies now, by its path within the case.
using FileCopies = std::map<std::string, std::filesystem::path>;

struct NamedFile {
  std::string stem;  // "input_0", "bound_1", "intermediates/value_7"
  std::string name;  // in the model
  Value value;
};
using NamedFiles = std::vector<NamedFile>;

// Everything that one data set holds.
NamedFiles stored_values(const Golden& golden);
// A test_data_set_N folder for each golden.
FileSet data_set_files(const std::vector<Golden>& goldens);
// model.onnx, and the data.json that holds its tolerance.
void add_model(const Subject& subject, const std::vector<Golden>& goldens, FileSet& files);

// A case in ONNX's test layout, with a data set for each golden, data.json and provenance.json.
FileSet case_files(const Subject& subject, const std::vector<Golden>& goldens, const GoldenSettings& settings);

// The hash of each file so far, and how the goldens were made.
void add_provenance(const std::vector<Golden>& goldens, const GoldenSettings& settings, FileSet& files,
                    const FileCopies& copies = {});

struct Provenance {
  GoldenSettings settings;
  std::map<std::string, std::string> hashes;  // by path
};

// Empty where the folder has none. A newer format is an error.
std::optional<Provenance> read_provenance(const std::filesystem::path& folder);

// Whether a path, as written, names something within the folder that it starts from.
bool stays_inside(const std::filesystem::path& path);

// Makes the folder whole or not at all.
void write_case_folder(const std::filesystem::path& folder, const FileSet& files, bool replace,
                       const FileCopies& copies = {});
// Refuses what `write_case_folder` would refuse, before any work is done.
void check_may_write(const std::filesystem::path& folder, bool replace);

}  // namespace assay
