#include "conformance/suites/golden_format.h"

#include "conformance/json.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Null unless we wrote it.
Json checked_provenance(const fs::path& folder) {
  const fs::path file = folder / kProvenanceFile;
  if (!fs::is_regular_file(file)) return {};
  absl::StatusOr<Json> json = guarded([&] { return read_json(file); });
  if (!json.ok() || !json->contains("assay_version")) return {};
  at_place(file.native(), [&] { check_format(*json, kGoldenFormat, "a golden's provenance"); });
  return *std::move(json);
}

}  // namespace

void refuse_newer_golden(const fs::path& folder) { checked_provenance(folder); }

void refuse_unusable_golden(const fs::path& folder) {
  const Json json = checked_provenance(folder);
  if (!json.contains("sha256")) return;
  for (const auto& entry : json["sha256"].items()) {
    const std::string set = entry.key().substr(0, entry.key().find('/'));
    require(!set.starts_with("test_data_set") || fs::exists(folder / set), (folder / set).native(),
            ": it is in provenance.json, but missing; restore it, or delete provenance.json");
  }
}

}  // namespace assay
