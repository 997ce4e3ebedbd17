#include "conformance/suites/suite.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "absl/strings/ascii.h"
#include "conformance/installation.h"
#include "conformance/suites/export.h"
#include "interpreter/status.h"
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

// Asks for a case of every release, since an upgrade can leave empty folders behind.
bool ships_node_cases(const fs::path& test_data) { return fs::exists(test_data / "node/test_abs/model.onnx"); }

// Looks in the usual place of an environment's packages, which saves starting the interpreter.
std::optional<fs::path> guess_suite(const fs::path& python) {
  if (!python.has_parent_path() || !fs::exists(python)) return std::nullopt;
  std::set<fs::path> found;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(python.parent_path() / "../lib", absent)) {
    const fs::path data = entry.path() / "site-packages/onnx/backend/test/data";
    if (entry.path().filename().native().starts_with("python") && fs::exists(data)) found.insert(fs::canonical(data));
  }
  if (found.size() != 1) return std::nullopt;
  if (ships_node_cases(*found.begin())) return *found.begin();
  const fs::path cached = cached_suite(suite_version(*found.begin()));
  return fs::exists(cached / "ONNX_VERSION") ? std::optional(cached) : std::nullopt;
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

fs::path official_suite(const std::string& python) {
  if (const char* named = std::getenv("ASSAY_SUITE"); named != nullptr && *named != 0) return named;
  const std::string interpreter = python.empty() ? default_python() : python;
  if (const std::optional<fs::path> guessed = guess_suite(interpreter)) return *guessed;
  return at_place("the official suite was not found (name a suite folder, or set ASSAY_SUITE)", [&] {
    const OnnxPackage package = locate_onnx(interpreter);
    return ships_node_cases(package.test_data) ? package.test_data : export_to_cache(interpreter, package.version);
  });
}

std::string suite_version(const fs::path& suite) {
  for (fs::path folder = fs::weakly_canonical(suite); folder.has_relative_path(); folder = folder.parent_path()) {
    if (const auto exported = read_file(folder / "ONNX_VERSION"); exported.ok())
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
