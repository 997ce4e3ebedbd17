#include "manifests/triage/failure_reason.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "manifests/audit/failure_message.h"
#include "manifests/readers/lines.h"
#include "re2/re2.h"
#include "support/wording.h"

namespace assay {
namespace {

constexpr size_t kLongestText = 200;
constexpr size_t kLongestKey = 100;
constexpr size_t kWordsBeforeOperator = 60;  // in bytes

std::string_view without_domain(std::string_view op) { return op.substr(op.rfind('.') + 1); }

// The middle gives way where the operator's name would be cut off.
std::string shortened_around_operator(std::string_view text, const TestFacts& test) {
  size_t first = std::string_view::npos, end = 0;
  for (const std::string& op : test.ops) {
    if (const size_t place = text.find(without_domain(op)); place < first) {
      first = place;
      end = place + without_domain(op).size();
    }
  }
  if (end + kWordsBeforeOperator <= kLongestText || text.size() <= kLongestText) return shortened(text, kLongestText);
  const size_t start = std::min(text.find(' ', first - std::min(first, kWordsBeforeOperator)), first);
  return absl::StrCat(shortened(text, kWordsBeforeOperator),
                      shortened(text.substr(start), std::max(end - start, kLongestText - kWordsBeforeOperator)));
}

std::string key_of(std::string_view text, const TestFacts& test) {
  static const LazyRE2 kParticular = {R"("\w*"|'\w*'|-?\w*\d[\w.]*|\b(?i:bool|string|float|double)\b)", RE2::Latin1};
  static const LazyRE2 kGap = {R"(\W+)", RE2::Latin1};
  // Shapes and values follow these.
  std::string key(text.substr(0, std::min(text.find_first_of("[;", 10), text.find("(got "))));
  for (const std::string& op : test.ops) absl::StrReplaceAll({{without_domain(op), " "}}, &key);
  RE2::GlobalReplace(&key, *kParticular, " ");
  RE2::GlobalReplace(&key, *kGap, " ");
  return std::string(trim(key).substr(0, kLongestKey));
}

std::string known_reason(const TestRecord& record) {
  // A backend that gave no answer did not fail because the test's own is in doubt.
  const bool may_be_tests_fault = record.outcome == Outcome::kMismatch || record.outcome == Outcome::kInvalid;
  if (may_be_tests_fault && !record.bad_test.empty()) return record.bad_test;
  if (!record.cause.empty()) return record.cause;
  return record.needed_rtol || record.needed_atol ? "the difference is the size of a rounding error" : "";
}

}  // namespace

FailureReason reason_for(const TestRecord& record) {
  FailureMessage message = {.cause = known_reason(record)};
  if (message.cause.empty()) message = FailureMessage::parse(record.message);
  std::string cause = on_one_line(message.cause.substr(0, message.cause.find_first_of("\r\n")));
  if (cause.empty()) cause = to_string(*record.outcome);
  return {shortened_around_operator(absl::StrCat(message.step, message.step.empty() ? "" : ": ", cause), record.facts),
          absl::StrCat(to_string(*record.outcome), ": ", key_of(cause, record.facts))};
}

}  // namespace assay
