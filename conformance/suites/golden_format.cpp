#include "conformance/suites/golden_format.h"

#include "conformance/json.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Null unless we wrote it.
Json own_provenance(const fs::path& folder) {
  const fs::path file = folder / kProvenanceFile;
  if (!fs::is_regular_file(file)) return {};
  absl::StatusOr<Json> json = guarded([&] { return read_json(file); });
  return json.ok() && json->contains("assay_version") ? *std::move(json) : Json();
}

}  // namespace

void refuse_newer_golden(const fs::path& folder) {
  const Json json = own_provenance(folder);
  if (json.is_null()) return;
  at_place((folder / kProvenanceFile).native(), [&] { check_format(json, kGoldenFormat, "a golden's provenance"); });
}

void refuse_lost_data_sets(const fs::path& folder) {
  const Json json = own_provenance(folder);
  if (!json.contains("sha256")) return;
  for (const auto& entry : json["sha256"].items()) {
    const std::string set = entry.key().substr(0, entry.key().find('/'));
    require(!set.starts_with("test_data_set") || fs::exists(folder / set), (folder / set).native(),
            ": it is in provenance.json, but missing; restore it, or delete provenance.json");
  }
}

}  // namespace assay
