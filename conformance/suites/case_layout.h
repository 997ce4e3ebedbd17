#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/folder_entries.h"

// Which of a folder's files make up a case.
namespace assay {

struct DataSet {
  std::string name;  // of its folder or archive
  // In the order of their numbers.
  std::vector<std::filesystem::path> inputs;
  std::vector<std::filesystem::path> outputs;
  bool has_ramp_inputs = false;   // as ONNX's runner makes them for its `real` cases
  std::filesystem::path archive;  // a test_data_*.npz, in place of the files
};

using FolderEntries = std::vector<FolderEntry>;

// Without the hidden ones. Listing folders is much of the cost of a small case, so callers pass the result on.
FolderEntries entries_of(const std::filesystem::path& folder);
bool has_model_or_settings(const FolderEntries& entries);

// A case that has lost its model or its data is still a case, and is reported as broken.
bool is_case_folder(const std::filesystem::path& path);

// Hidden files, and what an archiver leaves beside the real ones.
bool is_passed_over(const std::filesystem::path& path);

// model.onnx, or else the folder's only model; the former if it has none. Several to choose from throw.
std::filesystem::path model_file_of(const std::filesystem::path& folder);

// Its data.json, in any letter case; empty if it has none.
std::filesystem::path settings_file_of(const std::filesystem::path& folder, const FolderEntries& entries);

// All that the case stores, numbered sets first. Stored data that would not be run throws.
std::vector<DataSet> data_sets_of(const std::filesystem::path& folder, const FolderEntries& entries);

}  // namespace assay
