#pragma once

#include <vector>

#include "manifests/audit/audit.h"
#include "manifests/writers/line_changes.h"

namespace assay {

// Makes the comments follow the edits in `lines`, which has an item for each line of the manifest. A heading goes with
// the last of its entries, "same as above" takes the place of a reason that has gone, and no entry gains a heading.
void tidy_comments(const Manifest& manifest, const std::vector<EntryAudit>& entries, std::vector<LineChange>& lines);

}  // namespace assay
