#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "conformance/suites/case_layout.h"

namespace assay {

// A folder in ONNX's test layout.
struct CaseFolder {
  std::string name;
  std::string group;  // the name of the folder above
  std::filesystem::path path;
};

CaseFolder case_folder_at(const std::filesystem::path& path);

// The cases anywhere below the given folders, sorted by name. Two of one name must differ in their group. A suite that
// a command has not finished writing throws, unless that command's folder is `resumed`.
std::vector<CaseFolder> find_cases(const std::vector<std::filesystem::path>& suites,
                                   const std::filesystem::path& resumed = {});

// The same check, of what was to be written in or below the folder. It does not look for lists in the folders below.
void refuse_unfinished(const std::filesystem::path& folder, const std::filesystem::path& resumed);

// The cases of the default interpreter's onnx package: where it ships them, or else exported into the user's cache.
// ASSAY_SUITE names another folder.
std::filesystem::path official_suite();

// The ONNX release that a suite comes from; empty where it does not say.
std::string suite_version(const std::filesystem::path& suite);

}  // namespace assay
