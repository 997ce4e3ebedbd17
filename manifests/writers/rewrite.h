#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "manifests/audit/audit.h"

namespace assay {

struct Rewrite {
  std::string content;  // of the whole file
  std::string diff;
};

// Makes the edits in the file's own dialect and keeps every other byte. The result is read back, and refused unless
// it holds just the entries that it should.
absl::StatusOr<Rewrite> rewrite_manifest(const Manifest& manifest, const std::vector<EntryAudit>& entries);

}  // namespace assay
