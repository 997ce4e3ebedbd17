#include "conformance/reports/gist.h"

#include <re2/re2.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "manifests/audit/causes.h"
#include "manifests/audit/failure_message.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

Gist gist_of_mismatch(std::string_view message) {
  static const LazyRE2 kValues = {R"((\d+ of \d+) elements differ; the worst is at \[[^\]]*\]: )"
                                  R"((got .*?, expected (?:".*"|[^\s,;]+)))",
                                  RE2::Latin1};
  static const LazyRE2 kLayout = {R"(\b(the (type|shape) is [^;]*, expected [^;]*))", RE2::Latin1};
  std::string count, values, layout, what;
  if (RE2::PartialMatch(message, *kValues, &count, &values)) return {text(values, " (", count, " differ)"), "values"};
  if (RE2::PartialMatch(message, *kLayout, &layout, &what)) return {layout, what, layout};
  return {on_one_line(message), "values"};
}

// A process that dies may say why first.
std::string last_words_in(const std::string& log) {
  static const LazyRE2 kLastWords = {R"((?:panicked at [^\n]*\n|what\(\): +|\b(Assertion) )([^\n]+))", RE2::Latin1};
  std::string opening, words;
  return RE2::PartialMatch(log, *kLastWords, &opening, &words) ? on_one_line(text(opening, " ", words)) : "";
}

}  // namespace

Gist gist_of(const CaseResult& result) {
  std::string_view message = without_place(result.message);
  if (result.outcome == Outcome::kMismatch) return gist_of_mismatch(message);

  const bool died = result.outcome == Outcome::kCrash || result.outcome == Outcome::kTimeout;
  std::string words = died ? last_words_in(result.log) : on_one_line(FailureMessage::parse(message).cause);
  if (words.empty()) {
    absl::ConsumePrefix(&message, "the worker was ");
    words = message.empty() ? std::string(to_string(result.outcome)) : on_one_line(message);
    return {words, words};
  }
  // Some runners say only that a test failed.
  static const LazyRE2 kNoReason = {"(?i)failed(;.*)?"};
  if (RE2::FullMatch(words, *kNoReason)) return {words, words};
  std::string general = words;
  for (const std::string& op : result.facts.ops) absl::StrReplaceAll({{op, "_"}}, &general);
  // Across operators, the attribute or condition that a message quotes must be the same too.
  return {words, message_shape(general), message_shape(absl::StrReplaceAll(general, {{"'", ""}}))};
}

}  // namespace assay
