#include "absl/strings/str_cat.h"
#include "manifests/entries/regex.h"
#include "manifests/triage/triage.h"

namespace assay {
namespace {

std::string describe(const Explanation& explanation, const std::string& name) {
  std::string text;
  for (const EntryMatch& match : explanation.matches) {
    const Citation& entry = match.citation;
    absl::StrAppend(&text, entry.file, entry.line > 0 ? absl::StrCat(":", entry.line) : "", ": ", entry.text, ": ",
                    to_string(match.status));
    if (!entry.reason.empty()) absl::StrAppend(&text, ": ", entry.reason);
    if (!entry.issue.empty() && entry.reason.find(entry.issue) == std::string::npos)
      absl::StrAppend(&text, " (", entry.issue, ")");
    const bool excuses = match.status == EntryStatus::kUnsupported || match.status == EntryStatus::kDisabled;
    if (!match.holds) {
      text += " [not for this backend, provider, platform or opset]";
    } else if (excuses) {
      text += match.decides ? " [decides]" : " [overruled]";
    }
    text += '\n';
  }
  if (explanation.matches.empty() || !explanation.matches[0].decides) {
    absl::StrAppend(&text, "No entry lists ", name, " as a known failure, so a failure is a regression.\n");
  }
  if (!explanation.plan.run) text += "It is not run.\n";
  if (explanation.plan.rtol) absl::StrAppend(&text, "It is compared with rtol ", *explanation.plan.rtol, ".\n");
  if (explanation.plan.atol) absl::StrAppend(&text, "It is compared with atol ", *explanation.plan.atol, ".\n");
  return text;
}

}  // namespace

absl::StatusOr<Explanation> explain_test(const std::vector<std::filesystem::path>& files, const TestFacts& test,
                                         const ManifestOptions& options) {
  const absl::StatusOr<Classifier> classifier = Classifier::load(files, options);
  if (!classifier.ok()) return classifier.status();
  try {
    Explanation explanation{classifier->matches(test), classifier->plan(test), classifier->warnings()};
    explanation.text = describe(explanation, test.name);
    return explanation;
  } catch (const MatchLimitError& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace assay
