#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

// A line of a file, and the lines that take its place: itself, others or none. Both include their line ends.
struct LineChange {
  std::string before;
  std::string after;
};

// What `patch` or `git apply` would take. Empty where nothing changes.
std::string unified_diff(std::string_view file, const std::vector<LineChange>& lines);

}  // namespace assay
