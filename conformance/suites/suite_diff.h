#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "manifests/entries/manifest.h"

namespace assay {

// What becomes of one case. It has no old name if it is added, and no new one if it is removed.
struct CaseChange {
  enum class Kind { kAdded, kRemoved, kRenamed, kChanged };

  Kind kind;
  std::string old_name;
  std::string new_name;
  std::vector<std::string> parts;  // those that differ: "model", "inputs", "outputs", "tolerance"
};

// A manifest entry that matches a case which the upgrade does not leave alone.
struct TouchedEntry {
  std::string manifest;
  Entry entry;
  std::vector<CaseChange> changes;
  int64_t old_matches = 0;
  int64_t new_matches = 0;
};

struct SuiteDiff {
  struct Side {
    std::filesystem::path path;
    std::string onnx_version;
    int64_t cases = 0;
  };

  Side old_suite;
  Side new_suite;
  std::vector<CaseChange> changes;  // by kind, then by name
  int64_t unchanged = 0;
  std::vector<TouchedEntry> entries;
};

SuiteDiff diff_suites(const std::filesystem::path& old_suite, const std::filesystem::path& new_suite,
                      const std::vector<Manifest>& manifests);

// A line for each change and each entry, and one of totals.
std::vector<std::string> describe(const SuiteDiff& diff);
// Writes suite_diff.json.
void write_suite_diff(const SuiteDiff& diff, const std::filesystem::path& folder);

}  // namespace assay
