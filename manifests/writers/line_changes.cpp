#include "manifests/writers/line_changes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "manifests/readers/lines.h"

namespace assay {
namespace {

constexpr size_t kContext = 3;

// Returns the number of lines.
size_t append_marked(std::string& out, char mark, std::string_view text) {
  size_t count = 0;
  for (size_t start = 0, next = 0; start < text.size(); start = next, ++count) {
    next = next_line(text, start);
    out += mark;
    out += text.substr(start, next - start);
    if (next > text.size()) out += "\n\\ No newline at end of file\n";
  }
  return count;
}

std::string range(size_t lines_before, size_t count) { return absl::StrCat(lines_before + (count > 0), ",", count); }

}  // namespace

std::string unified_diff(std::string_view file, const std::vector<LineChange>& lines) {
  std::vector<bool> is_shown(lines.size() + 1);
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].before == lines[i].after) continue;
    for (size_t j = i - std::min(i, kContext); j <= std::min(i + kContext, lines.size() - 1); ++j) is_shown[j] = true;
  }
  std::string diff;
  std::ptrdiff_t growth = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!is_shown[i]) continue;
    const size_t first = i;
    size_t new_count = 0;
    std::string hunk;
    for (; is_shown[i]; ++i) {
      const bool is_same = lines[i].before == lines[i].after;
      if (!is_same) append_marked(hunk, '-', lines[i].before);
      new_count += append_marked(hunk, is_same ? ' ' : '+', lines[i].after);
    }
    absl::StrAppend(&diff, "@@ -", range(first, i - first), " +", range(first + growth, new_count), " @@\n", hunk);
    growth += new_count - (i - first);
  }
  return diff.empty() ? "" : absl::StrCat("--- ", file, "\n+++ ", file, "\n", diff);
}

}  // namespace assay
