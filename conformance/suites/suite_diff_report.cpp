#include "absl/strings/str_join.h"
#include "conformance/json.h"
#include "conformance/suites/suite_diff.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

using enum CaseChange::Kind;

constexpr std::array<const char*, 4> kKindNames = {"added", "removed", "renamed", "changed"};

const char* name_of(CaseChange::Kind kind) { return kKindNames[static_cast<int>(kind)]; }

std::string describe(const CaseChange& change) {
  return text(name_of(change.kind), " ", change.kind == kAdded ? change.new_name : change.old_name,
              change.kind == kRenamed ? " to " + change.new_name : "", change.parts.empty() ? "" : ": ",
              absl::StrJoin(change.parts, ", "));
}

std::string totals(const std::vector<CaseChange>& changes) {
  std::vector<std::string> counts;
  for (const CaseChange::Kind kind : {kAdded, kRemoved, kRenamed, kChanged})
    counts.push_back(text(std::ranges::count(changes, kind, &CaseChange::kind), " ", name_of(kind)));
  return absl::StrJoin(counts, ", ");
}

// A list for each kind.
Json to_json(const std::vector<CaseChange>& changes) {
  Json lists;
  for (const char* kind : kKindNames) lists[kind] = Json::array();
  for (const auto& [kind, old_name, new_name, parts] : changes) {
    lists[name_of(kind)].push_back(kind == kAdded     ? Json(new_name)
                                   : kind == kRemoved ? Json(old_name)
                                   : kind == kRenamed ? Json{{"old", old_name}, {"new", new_name}, {"parts", parts}}
                                                      : Json{{"name", new_name}, {"parts", parts}});
  }
  return lists;
}

Json to_json(const SuiteDiff::Side& side) {
  return {{"path", side.path.native()}, {"onnx_version", side.onnx_version}, {"cases", side.cases}};
}

}  // namespace

std::vector<std::string> describe(const SuiteDiff& diff) {
  std::vector<std::string> lines;
  lines.reserve(diff.changes.size() + diff.entries.size() + 1);
  for (const CaseChange& change : diff.changes) lines.push_back(describe(change));
  for (const auto& [manifest, entry, changes, old_matches, new_matches] : diff.entries) {
    lines.push_back(text(manifest, ":", entry.line, ": ", entry.text, ": ",
                         changes.size() == 1 ? describe(changes[0]) : totals(changes),
                         new_matches == 0 ? "; it no longer matches any case" : ""));
  }
  lines.push_back(text("Cases: ", diff.old_suite.cases, " before, ", diff.new_suite.cases, " after; ",
                       totals(diff.changes), ", ", diff.unchanged,
                       " unchanged. Manifest entries touched: ", diff.entries.size(), "."));
  return lines;
}

void write_suite_diff(const SuiteDiff& diff, const std::filesystem::path& folder) {
  Json json = to_json(diff.changes);
  json.update({{"format", 1},
               {"old", to_json(diff.old_suite)},
               {"new", to_json(diff.new_suite)},
               {"unchanged", diff.unchanged},
               {"entries", Json::array()}});
  for (const auto& [manifest, entry, changes, old_matches, new_matches] : diff.entries) {
    json["entries"]
        .emplace_back(to_json(changes))
        .update({{"manifest", manifest},
                 {"line", entry.line},
                 {"text", entry.text},
                 {"status", to_string(entry.status)},
                 {"old_matches", old_matches},
                 {"new_matches", new_matches}});
  }
  write_json(folder / "suite_diff.json", json);
}

}  // namespace assay
