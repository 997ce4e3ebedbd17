#include "conformance/suites/suite.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "conformance/suites/export.h"
#include "interpreter/common/status.h"
#include "support/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Links are followed, each real folder once.
void collect(const fs::path& folder, std::set<fs::path>& linked, std::vector<CaseFolder>& cases) {
  if (is_case_folder(folder)) return cases.push_back({folder.filename(), folder.parent_path().filename(), folder});
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code broken;
    if (!entry.is_directory(broken) || entry.path().filename().native().starts_with('.')) continue;
    if (entry.is_symlink() && !is_case_folder(entry) && !linked.insert(fs::canonical(entry)).second) continue;
    collect(entry, linked, cases);
  }
}

}  // namespace

bool is_case_folder(const fs::path& path) {
  // A case that has lost its model is still a case, and is reported as broken.
  for (const char* mark : {"model.onnx", "model.onnxtxt", "test_data_set_0", "data.json"}) {
    std::error_code ignored;
    if (fs::exists(fs::symlink_status(path / mark, ignored))) return true;
  }
  return false;
}

CaseFolder case_folder_at(const fs::path& path) {
  const fs::path folder = (fs::absolute(path) / "").lexically_normal().parent_path();
  return {folder.filename(), folder.parent_path().filename(), folder};
}

std::vector<CaseFolder> find_cases(const std::vector<fs::path>& suites) {
  std::vector<CaseFolder> cases;
  for (const fs::path& suite : suites) {
    require(fs::is_directory(suite), suite.native(), ": there is no such folder");
    std::set<fs::path> linked = {fs::canonical(suite)};
    const size_t before = cases.size();
    collect(case_folder_at(suite).path, linked, cases);
    require(cases.size() > before, suite.native(), ": it holds no case (a folder with model.onnx and test_data_set_0)");
  }
  const auto key = [](const CaseFolder& test) { return std::tie(test.name, test.group); };
  std::ranges::sort(cases, {}, key);
  for (size_t i = 1; i < cases.size(); ++i) {
    require(key(cases[i - 1]) != key(cases[i]) || fs::equivalent(cases[i - 1].path, cases[i].path),
            "two cases cannot be told apart: ", cases[i - 1].path.native(), " and ", cases[i].path.native());
  }
  cases.erase(std::ranges::unique(cases, {}, key).begin(), cases.end());
  return cases;
}

std::string suite_version(const fs::path& suite) {
  for (fs::path folder = fs::weakly_canonical(suite); folder.has_relative_path(); folder = folder.parent_path()) {
    if (const auto exported = read_file(folder / kVersionFile); exported.ok())
      return std::string(absl::StripAsciiWhitespace(*exported));
    if (folder.filename() != "site-packages") continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().stem();
      if (entry.path().extension() == ".dist-info" && name.starts_with("onnx-")) return name.substr(5);
    }
  }
  return "";
}

}  // namespace assay
