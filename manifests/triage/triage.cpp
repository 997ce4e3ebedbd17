#include "manifests/triage/triage.h"

#include <algorithm>

#include "absl/time/time.h"
#include "manifests/audit/blame.h"
#include "manifests/matching/matcher.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/read_manifest.h"
#include "manifests/writers/rewrite.h"
#include "support/files.h"

namespace assay {
namespace {

void add_ages(const std::filesystem::path& file, const std::string& today, std::vector<EntryAudit>& entries) {
  absl::CivilDay now;
  if (!absl::ParseCivilTime(today, &now)) return;
  const std::vector<LineOrigin> origins = blame(file);
  for (EntryAudit& audit : entries) {
    if (audit.entry.line > origins.size() || origins[audit.entry.line - 1].commit.empty()) continue;
    const LineOrigin& origin = origins[audit.entry.line - 1];
    const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixSeconds(origin.time), absl::UTCTimeZone());
    audit.commit = origin.commit;
    audit.changed_on = absl::FormatCivilTime(day);
    audit.age_days = std::max<int>(now - day, 0);
  }
}

}  // namespace

size_t Triage::count(FindingKind kind) const {
  return std::ranges::count_if(entries, [&](const EntryAudit& entry) { return entry.find(kind) != nullptr; });
}

bool Triage::has_findings() const {
  return !unlisted_passing.empty() ||
         std::ranges::any_of(entries, [](const EntryAudit& entry) { return !entry.findings.empty(); });
}

absl::StatusOr<Triage> triage(const std::filesystem::path& file, const std::vector<TestRecord>& records,
                              const TriageOptions& options) {
  const absl::StatusOr<ManifestOptions> completed = complete(options.manifest);
  if (!completed.ok()) return completed.status();
  const absl::StatusOr<Manifest> manifest = read_manifest(file, completed->dialect);
  if (!manifest.ok()) return manifest.status();
  absl::StatusOr<Audit> audit = audit_manifest(*manifest, records, *completed, options.remove_dead);
  if (!audit.ok()) return audit.status();

  Triage result{*std::move(audit),       manifest->file,     std::string(manifest->dialect->name),
                manifest->is_allow_list, manifest->problems, group_failures(records)};
  if (options.blame) add_ages(file, completed->today, result.entries);

  absl::StatusOr<Rewrite> rewrite = rewrite_manifest(*manifest, result.entries);
  if (!rewrite.ok()) {
    if (options.write) return rewrite.status();
    result.problems.push_back({0, "", std::string(rewrite.status().message())});
    return result;
  }
  result.diff = std::move(rewrite->diff);
  if (options.write && !result.diff.empty()) {
    if (absl::Status status = write_file(file, rewrite->content); !status.ok()) return status;
    result.written = true;
  }
  return result;
}

}  // namespace assay
