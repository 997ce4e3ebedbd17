#include "manifests/entries/manifest.h"

#include <array>
#include <climits>

#include "absl/strings/str_cat.h"

namespace assay {

std::string_view to_string(EntryStatus status) {
  constexpr std::array<std::string_view, 4> kNames = {"unsupported", "disabled", "allowed", "tolerance"};
  return kNames[static_cast<size_t>(status)];
}

std::string to_string(OpsetRange range) {
  if (range.first == range.last) return absl::StrCat(range.first);
  if (range.last == INT_MAX) return absl::StrCat(">=", range.first);
  return range.first == 1 ? absl::StrCat("<=", range.last) : absl::StrCat(range.first, "-", range.last);
}

std::vector<std::string> describe_problems(const Manifest& manifest) {
  std::vector<std::string> lines;
  lines.reserve(manifest.problems.size());
  for (const Problem& problem : manifest.problems) {
    lines.push_back(absl::StrCat(manifest.file, ":", problem.line, ": ", problem.cause, ": ", problem.text));
  }
  return lines;
}

}  // namespace assay
