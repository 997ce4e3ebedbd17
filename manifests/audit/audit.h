#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "manifests/entries/manifest.h"
#include "manifests/entries/test_record.h"
#include "manifests/matching/classifier.h"

namespace assay {

enum class FindingKind {
  kStale,
  kTooBroad,
  kDead,
  kDuplicate,
  kShadowed,
  kFailing,
  kMislabelled,
  kTolerance,
  kBadTest,
  kExpired,
  kNoReason
};
std::string_view to_string(FindingKind kind);  // "too_broad"

struct Finding {
  FindingKind kind;
  std::string detail;                    // one sentence for a person
  std::vector<std::string> tests;        // those that show it
  std::vector<std::string> suggestions;  // too_broad: the narrower form; dead: the nearest names
  int other_line = 0;                    // duplicate, shadowed
  std::optional<double> rtol;            // tolerance
  std::optional<double> atol;
};

// What `--write` does to an entry. Promoting marks its test as passing, in a list that names those too.
enum class Edit { kKeep, kRemove, kNarrow, kPromote };
std::string_view to_string(Edit edit);

struct EntryAudit {
  Entry entry;
  bool holds = true;  // false for another backend, provider or platform
  std::vector<std::string> matches;
  int passed = 0;  // among the matches for which it holds
  int failed = 0;
  std::vector<Finding> findings;
  std::vector<std::string> notes;

  Edit edit = Edit::kKeep;
  std::vector<std::string> narrowed_to;  // as the file would spell them

  // From git blame. Empty outside a repository, and for a line that is not committed.
  std::string changed_on;
  std::string commit;
  std::optional<int> age_days;

  const Finding* find(FindingKind kind) const;
};

struct Audit {
  std::vector<EntryAudit> entries;            // in the manifest's order
  std::vector<std::string> unlisted_failing;  // regressions: no entry excuses them
  std::vector<std::string> unlisted_passing;  // left out of an allow list, though they pass
};

// `records` is the whole suite, with no outcome for tests that were not run: an entry is judged by them alone.
absl::StatusOr<Audit> audit_manifest(const Manifest& manifest, const std::vector<TestRecord>& records,
                                     const ManifestOptions& options, bool remove_dead);

}  // namespace assay
