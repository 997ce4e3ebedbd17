#include "conformance/reports/gist.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "manifests/audit/causes.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

constexpr size_t kShortestCause = 4;

// A worker joins the lines of a message with " | ".
std::string on_one_line(std::string message) {
  static const LazyRE2 kBreaks = {R"(\s+(?:\|(?: >)?(?: :)?(?:\s+|$))*)", RE2::Latin1};
  RE2::GlobalReplace(&message, *kBreaks, " ");
  return std::string(absl::StripAsciiWhitespace(message));
}

// Runtimes wrap a cause in the places that it has passed through, so it follows the last of those.
std::string innermost_cause(std::string_view message) {
  static const LazyRE2 kWrapping = {
      R"((?s).*(?:Caused by:|Status Message:|(?:\| |\n\s*)\d+: | was false\. |\.(?:c|cc|cpp|h|hpp|rs)(?::\d+)+:?)"
      R"((?: error: \(-\d+:(?:Unspecified error\))?)?|\] : \d+ : \w+ : ))",
      RE2::Latin1};
  static const LazyRE2 kFunction = {R"( ?in function '[^']*')", RE2::Latin1};
  std::string_view rest = message;
  RE2::Consume(&rest, *kWrapping);
  std::string cause(rest);
  RE2::GlobalReplace(&cause, *kFunction, "");
  // What is left of a code such as "(-215:Assertion failed)".
  if (const size_t closing = cause.find(')'); closing < cause.find('(')) cause[closing] = ':';
  cause = on_one_line(" " + cause);
  return cause.size() < kShortestCause ? on_one_line(std::string(message)) : cause;
}

Gist gist_of_mismatch(std::string_view message) {
  static const LazyRE2 kValues = {R"((\d+ of \d+) elements differ; the worst is at \[[^\]]*\]: )"
                                  R"((got .*?, expected (?:".*"|[^\s,;]+)))",
                                  RE2::Latin1};
  static const LazyRE2 kLayout = {R"(\b(the (type|shape) is [^;]*, expected [^;]*))", RE2::Latin1};
  std::string count, values, layout, what;
  if (RE2::PartialMatch(message, *kValues, &count, &values)) return {text(values, " (", count, " differ)"), "values"};
  if (RE2::PartialMatch(message, *kLayout, &layout, &what)) return {layout, what, layout};
  return {on_one_line(std::string(message)), "values"};
}

// A process that dies may say why first.
std::string last_words_in(const std::string& log) {
  static const LazyRE2 kLastWords = {R"((?:panicked at [^\n]*\n|what\(\): +|\b(Assertion) )([^\n]+))", RE2::Latin1};
  std::string opening, words;
  return RE2::PartialMatch(log, *kLastWords, &opening, &words) ? on_one_line(text(opening, " ", words)) : "";
}

}  // namespace

Gist gist_of(const CaseResult& result) {
  static const LazyRE2 kPlace = {R"((?:regression: )?(?:test_data_\S+: )?(?:output \d+(?: '[^']*')?: )?)", RE2::Latin1};
  std::string_view message = result.message;
  RE2::Consume(&message, *kPlace);
  if (result.outcome == Outcome::kMismatch) return gist_of_mismatch(message);

  const bool died = result.outcome == Outcome::kCrash || result.outcome == Outcome::kTimeout;
  std::string words = died ? last_words_in(result.log) : innermost_cause(message);
  if (words.empty()) {
    absl::ConsumePrefix(&message, "the worker was ");
    words = message.empty() ? std::string(to_string(result.outcome)) : on_one_line(std::string(message));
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
