#include "manifests/audit/blame.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "support/process.h"

namespace assay {

std::vector<LineOrigin> blame(const std::filesystem::path& file) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::canonical(file, error);
  if (error) return {};
  const std::string output = Process::output_of({"git", "-C", path.parent_path(), "blame", "--porcelain",
                                                 "--no-textconv", "-w", "--", path.filename()})
                                 .value_or("");

  // Each line is its commit's hash, that commit's details if they have not come yet, and a tab with its text.
  std::vector<LineOrigin> origins;
  absl::flat_hash_map<std::string_view, int64_t> times;
  std::string_view commit;
  for (std::string_view line : absl::StrSplit(output, '\n')) {
    if (commit.empty()) {
      commit = line.substr(0, line.find(' '));
    } else if (int64_t time = 0; absl::ConsumePrefix(&line, "author-time ") && absl::SimpleAtoi(line, &time)) {
      times[commit] = time;
    } else if (line.starts_with('\t')) {
      const bool is_committed = commit.find_first_not_of('0') != std::string_view::npos;
      origins.push_back(is_committed ? LineOrigin{std::string(commit), times[commit]} : LineOrigin{});
      commit = {};
    }
  }
  return origins;
}

}  // namespace assay
