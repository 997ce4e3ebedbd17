#include "manifests/triage/failure_reason.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "manifests/readers/lines.h"
#include "re2/re2.h"
#include "support/wording.h"

namespace assay {
namespace {

constexpr size_t kLongestText = 200;
constexpr size_t kLongestKey = 100;
constexpr size_t kWordsBeforeOperator = 60;  // in bytes

// A chain of causes, from its second link to the start of its last. The worker puts " | " between lines.
const LazyRE2 kChain = {R"( \| Caused by: \| ((.* \| )?\d+: )?)", RE2::Latin1};

// Without what says where the failure happened, and not why: the data set, the output, source files and functions.
std::string without_places(std::string_view message) {
  static const LazyRE2 kPlace = {R"(^(test_data_set_\d+: )?(output \d+ '[^']*': |error: )|^test_data_set_\d+: )"
                                 R"(|\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:)"
                                 R"(|OpenCV\([\w.-]+\) |(error: )?\(-2:Unspecified error\) |\berror: \(-\d+:[^)]*\) )"
                                 R"(|\S*/\S+\.(cc|cpp|h|hpp|rs):\d+:? |in function '[^']*' \| > (: \| > )?)"
                                 R"(|(node )?#\d+ "[^"]*" | ToTypedTranslator)",
                                 RE2::Latin1};
  // onnxruntime describes the node at length before it gives the cause.
  static const LazyRE2 kNodeDescription = {
      R"re(This is an invalid model\. In Node, \("[^"]*", (\w+), .* , Error )re"
      R"re(|Non-zero status code returned while running (\w+) node\. Name:'[^']*' Status Message: )re",
      RE2::Latin1};
  std::string text(message.substr(0, message.find_first_of("\r\n")));
  absl::StrReplaceAll({{"error: (-215:Assertion failed)", "assertion failed:"}}, &text);
  RE2::Replace(&text, *kNodeDescription, "\\1\\2: ");
  RE2::GlobalReplace(&text, *kPlace, "");
  return std::string(trim(absl::StrReplaceAll(text, {{" | >", ""}})));
}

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
  std::string_view link;
  if (kChain->Match(text, 0, text.size(), RE2::UNANCHORED, &link, 1)) text = {link.end(), text.end()};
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
  std::string text = known_reason(record);
  if (text.empty()) text = without_places(record.message);
  if (text.empty()) text = to_string(*record.outcome);
  std::string key = absl::StrCat(to_string(*record.outcome), ": ", key_of(text, record.facts));
  RE2::Replace(&text, *kChain, ": ");
  return {shortened_around_operator(text, record.facts), std::move(key)};
}

}  // namespace assay
