#pragma once

#include <filesystem>
#include <string_view>

#include "support/own_files.h"

namespace assay {

// For the start of `diff` or `triage`, so that the verdict of its last run cannot pass for this one's. Each is known
// by its JSON file; without that, the pages in the folder are another command's.
inline void remove_earlier_verdict(const std::filesystem::path& folder, std::string_view json_file) {
  if (!is_taken(folder / json_file)) return;
  if (json_file == "triage.json") remove_own_file(folder / "summary.md");
  remove_own_file(folder / "index.html");
  remove_own_file(folder / json_file);
}

}  // namespace assay
