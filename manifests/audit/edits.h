#pragma once

#include <vector>

#include "manifests/audit/audit.h"
#include "manifests/matching/coverage.h"

namespace assay {

// Decides from each entry's findings what `--write` does to it. No edit makes a listed failure a regression.
void choose_edits(const Manifest& manifest, const std::vector<TestRecord>& records, const Coverage& coverage,
                  bool remove_dead, std::vector<EntryAudit>& entries);

}  // namespace assay
