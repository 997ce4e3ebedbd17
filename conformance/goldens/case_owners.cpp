#include "conformance/goldens/case_owners.h"

#include <re2/re2.h>

#include "conformance/goldens/provenance.h"
#include "conformance/suites/golden_format.h"
#include "interpreter/common/status.h"
#include "support/digest.h"
#include "support/own_files.h"
#include "support/scratch_folder.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Repairing these is what --force is for, so they stay ours when they are damaged.
bool is_computed(const std::string& path) {
  static const LazyRE2 kComputed = {R"([^/]+/(output|bound|unrounded|intermediates/value)_\d+\.pb)"};
  return RE2::FullMatch(path, *kComputed);
}

// `reduce` adds the last three to a case without recording them.
bool is_known_by_content(const std::string& path) {
  return path == kProvenanceFile || path == "report.md" || path == "model.txt" || path == "reproduce.py";
}

}  // namespace

CaseOwners CaseOwners::of(const fs::path& folder) {
  const bool has_record = is_own_file(folder / kProvenanceFile);
  const Provenance record = has_record ? read_provenance(folder).value_or(Provenance()) : Provenance();
  CaseOwners owners;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const std::string path = entry->path().lexically_relative(folder);
    const fs::file_status status = entry->symlink_status();
    if (entry->path().filename().native().starts_with(scratch_prefix())) {
      entry.disable_recursion_pending();
      continue;
    }
    const auto recorded = record.hashes.find(path);
    if (fs::is_directory(status) && recorded == record.hashes.end()) {
      if (fs::is_empty(*entry)) owners.others.insert(path);
    } else if (recorded == record.hashes.end()) {
      const bool is_ours =
          has_record && fs::is_regular_file(status) && is_known_by_content(path) && is_own_file(*entry);
      (is_ours ? owners.ours : owners.others).insert(path);
    } else {
      const bool is_ours = fs::is_regular_file(status) && !record.kept.contains(path) &&
                           (is_computed(path) || value_or_throw(sha256_of_file(*entry)) == recorded->second);
      (is_ours ? owners.ours : owners.claimed).insert(path);
    }
  }
  return owners;
}

}  // namespace assay
