#include <nlohmann/json.hpp>

#include "manifests/triage/triage.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
void set_if_given(Json& object, const char* key, const T& value) {
  if (value != T{}) object[key] = value;
}

Json to_json(const Finding& finding) {
  Json object = {{"kind", to_string(finding.kind)}, {"detail", finding.detail}};
  set_if_given(object, "tests", finding.tests);
  set_if_given(object, "suggestions", finding.suggestions);
  set_if_given(object, "other_line", finding.other_line);
  if (finding.rtol) object["rtol"] = *finding.rtol;
  if (finding.atol) object["atol"] = *finding.atol;
  return object;
}

Json to_json(const EntryAudit& audit) {
  const Entry& entry = audit.entry;
  Json kinds = Json::array();
  Json details = Json::array();
  for (const Finding& finding : audit.findings) {
    kinds.push_back(to_string(finding.kind));
    details.push_back(to_json(finding));
  }
  Json object = {{"line", entry.line}, {"text", entry.text}, {"status", to_string(entry.status)}};
  object["matches"] = audit.matches;
  object["findings"] = std::move(kinds);
  object["details"] = std::move(details);
  object["reason"] = entry.reason;
  object["holds"] = audit.holds;
  object["passed"] = audit.passed;
  object["failed"] = audit.failed;
  object["edit"] = to_string(audit.edit);
  set_if_given(object, "narrowed_to", audit.narrowed_to);
  set_if_given(object, "notes", audit.notes);
  set_if_given(object, "section", entry.section);
  set_if_given(object, "backends", entry.when.backends);
  set_if_given(object, "os", entry.when.systems);
  set_if_given(object, "issue", entry.issue);
  set_if_given(object, "expires", entry.expires);
  set_if_given(object, "changed_on", audit.changed_on);
  set_if_given(object, "commit", audit.commit);
  if (audit.age_days) object["age_days"] = *audit.age_days;
  if (entry.rtol) object["rtol"] = *entry.rtol;
  if (entry.atol) object["atol"] = *entry.atol;
  return object;
}

Json to_json(const Cause& cause, const std::vector<TestRecord>& records) {
  Json object = {{"title", cause.title},
                 {"evidence", to_string(cause.evidence)},
                 {"unlocks", cause.unlocks},
                 {"message", cause.message}};
  set_if_given(object, "ops", cause.features.ops);
  set_if_given(object, "types", cause.features.types);
  for (const OpsetRange range : cause.features.opsets) object["opsets"].push_back(to_string(range));
  Json& tests = object["tests"];
  for (const size_t index : cause.tests) tests.push_back(records.at(index).facts.name);
  return object;
}

}  // namespace

std::string triage_json(const Triage& triage, const std::vector<TestRecord>& records) {
  Json counts = {{"entries", triage.entries.size()}};
  for (int number = 0; number <= static_cast<int>(FindingKind::kNoReason); ++number) {
    const auto kind = static_cast<FindingKind>(number);
    counts[std::string(to_string(kind))] = triage.count(kind);
  }
  Json entries = Json::array();
  Json problems = Json::array();
  Json causes = Json::array();
  for (const EntryAudit& entry : triage.entries) entries.push_back(to_json(entry));
  for (const Problem& problem : triage.problems) {
    problems.push_back({{"line", problem.line}, {"text", problem.text}, {"cause", problem.cause}});
  }
  for (const Cause& cause : triage.causes) causes.push_back(to_json(cause, records));

  Json root = {{"format", 1},
               {"file", triage.file},
               {"dialect", triage.dialect},
               {"allow_list", triage.is_allow_list},
               {"written", triage.written},
               {"counts", counts},
               {"problems", problems},
               {"diff", triage.diff},
               {"unlisted_failing", triage.unlisted_failing},
               {"unlisted_passing", triage.unlisted_passing},
               {"causes", nullptr},
               {"entries", nullptr}};
  // Set last, because an ordered object copies its values as it grows.
  root["causes"] = std::move(causes);
  root["entries"] = std::move(entries);
  return root.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace assay
