#include "conformance/suites/suite.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "conformance/suites/export.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "support/files.h"
#include "support/folder_entries.h"
#include "support/unfinished_suite.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Says what a path is that should have been a suite's folder.
std::string describe_non_folder(const fs::path& path) {
  if (!fs::exists(path)) return "there is no such folder";
  const std::string_view archive = fs::is_regular_file(path) ? archive_kind(read_start(path, 512)) : "";
  return archive.empty() ? "it is a file, not a folder of cases"
                         : text("it is ", archive, ", not a folder: unpack it first");
}

class Search {
 public:
  Search(const fs::path& suite, fs::path resumed) : resumed_(std::move(resumed)), linked_{fs::canonical(suite)} {
    enter(suite);
  }

  std::vector<CaseFolder> cases;

 private:
  void add(const fs::path& folder) { cases.push_back({folder.filename(), folder.parent_path().filename(), folder}); }

  // A case is whole or absent, so one that is named by itself may be of an unfinished suite.
  void enter(const fs::path& folder) {
    if (!is_case_folder(folder)) refuse_unfinished(folder, resumed_);
    visit(folder, false);
  }

  void visit(const fs::path& folder, bool is_within_case) {
    const std::vector<FolderEntry> entries = list_folder(folder);
    const auto is_tensor = [](const FolderEntry& entry) { return entry.is_plain_file && entry.name.ends_with(".pb"); };
    // Half of all folders are data sets, which need no closer look.
    if (is_within_case && std::ranges::all_of(entries, is_tensor)) return;
    if (has_model_or_settings(entries) || is_case_folder(folder)) {
      add(folder);
      is_within_case = true;
    }
    for (const FolderEntry& entry : entries) {
      if (entry.name == kUnfinishedFile) refuse_unfinished(folder, resumed_);
      if (entry.is_plain_file || is_passed_over(entry.name)) continue;
      const fs::path path = folder / entry.name;
      const fs::file_status status =
          entry.is_plain_folder ? fs::file_status(fs::file_type::directory) : fs::symlink_status(path);
      if (fs::is_symlink(status) && !is_within_case) follow(path);
      if (fs::is_directory(status)) visit(path, is_within_case);
    }
  }

  // Each real folder is searched once, but a case counts under each of its names.
  void follow(const fs::path& link) {
    std::error_code broken;
    if (fs::is_directory(link, broken)) {
      if (is_case_folder(link) || linked_.insert(fs::canonical(link)).second) enter(link);
    } else if (!fs::exists(link, broken) && !link.has_extension()) {
      add(link);  // it may have led to cases, so it is reported as a broken one
    }
  }

  fs::path resumed_;
  std::set<fs::path> linked_;
};

}  // namespace

void refuse_unfinished(const fs::path& folder, const fs::path& resumed) {
  const fs::path searched = fs::canonical(folder);
  for (fs::path above = searched; above.has_relative_path(); above = above.parent_path()) {
    if (std::error_code absent; fs::equivalent(above, resumed, absent)) continue;
    for (const std::string& part : unfinished_parts(above)) {
      require(!(above / part / "").native().starts_with((searched / "").native()), folder.native(),
              ": the suite is incomplete, because the command that was writing it has not finished (see ",
              (above / kUnfinishedFile).native(), "): run that command again with --force");
    }
  }
}

CaseFolder case_folder_at(const fs::path& path) {
  const fs::path folder = (fs::absolute(path) / "").lexically_normal().parent_path();
  return {folder.filename(), folder.parent_path().filename(), folder};
}

std::vector<CaseFolder> find_cases(const std::vector<fs::path>& suites, const fs::path& resumed) {
  std::vector<CaseFolder> cases;
  for (const fs::path& suite : suites) {
    if (!fs::is_directory(suite)) invalid(suite.native(), ": ", describe_non_folder(suite));
    std::vector<CaseFolder> found = Search(case_folder_at(suite).path, resumed).cases;
    require(!found.empty(), suite.native(),
            ": it contains no test case (a folder with model.onnx and test_data_set_0)");
    std::ranges::move(found, std::back_inserter(cases));
  }
  const auto key = [](const CaseFolder& test) { return std::tie(test.name, test.group); };
  std::ranges::sort(cases, {}, key);
  for (size_t i = 1; i < cases.size(); ++i) {
    require(key(cases[i - 1]) != key(cases[i]) || fs::equivalent(cases[i - 1].path, cases[i].path),
            "two cases have the same name and parent folder name: ", cases[i - 1].path.native(), " and ",
            cases[i].path.native());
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
