#include "support/unfinished_suite.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "support/files.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

void throw_on_failure(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

void write_list(const fs::path& folder, const std::set<std::string>& parts) {
  const fs::path file = folder / kUnfinishedFile;
  if (parts.empty()) return remove_own_file(file);
  const std::string list =
      absl::StrCat("# The command that was writing these has not finished.\n", absl::StrJoin(parts, "\n"), "\n");
  throw_on_failure(write_own_files({{file, signed_text(list)}}));
}

}  // namespace

UnfinishedSuite::UnfinishedSuite(fs::path folder, std::set<std::string> parts)
    : folder_(std::move(folder)), parts_(std::move(parts)) {
  std::set<std::string> listed = unfinished_parts(folder_);
  listed.insert(parts_.begin(), parts_.end());
  write_list(folder_, listed);
}

UnfinishedSuite::~UnfinishedSuite() {
  // A folder that holds nothing else cannot pass for a suite.
  std::error_code ignored;
  fs::directory_iterator entry(folder_, ignored);
  if (entry != fs::end(entry) && entry.increment(ignored) == fs::end(entry))
    fs::remove(folder_ / kUnfinishedFile, ignored);
}

void UnfinishedSuite::finish() {
  std::set<std::string> listed = unfinished_parts(folder_);
  for (const std::string& part : parts_) listed.erase(part);
  write_list(folder_, listed);
}

std::set<std::string> unfinished_parts(const fs::path& folder) {
  std::error_code unknown;
  if (!fs::is_regular_file(folder / kUnfinishedFile, unknown)) return {};
  const absl::StatusOr<std::string> list = read_file(folder / kUnfinishedFile);
  throw_on_failure(list.status());
  return absl::StrSplit(*list, absl::ByAnyChar("\r\n"),
                        [](std::string_view line) { return !line.empty() && !line.starts_with('#'); });
}

}  // namespace assay
