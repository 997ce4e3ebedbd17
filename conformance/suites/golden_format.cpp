#include "conformance/suites/golden_format.h"

#include "conformance/json.h"
#include "interpreter/common/status.h"

namespace assay {

void refuse_newer_golden(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / kProvenanceFile;
  if (!std::filesystem::is_regular_file(file)) return;
  const absl::StatusOr<Json> json = guarded([&] { return read_json(file); });
  if (json.ok() && json->contains("assay_version"))
    at_place(file.native(), [&] { check_format(*json, kGoldenFormat, "a golden's provenance"); });
}

}  // namespace assay
