#include "manifests/audit/failure_message.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace assay {
namespace {

constexpr size_t kShortestCause = 4;

// The worker has moved OpenVINO's last line to the front, and its trail of source lines follows. Where that line only
// names the operators that failed to convert, the cause comes before the summary.
std::string without_openvino_trail(std::string_view message) {
  static const LazyRE2 kConversion = {
      R"(^\w+: -- (Conversion is failed .*?) \| Exception from .* \| (.*?) \| Summary:.*)", RE2::Latin1};
  static const LazyRE2 kTrail = {R"(^(?:RuntimeError: (?:-- )?)?(.*?) \| Exception from .*)", RE2::Latin1};
  std::string text(message);
  if (!RE2::Replace(&text, *kConversion, R"(\1 | Caused by: | \2)")) RE2::Replace(&text, *kTrail, R"(\1)");
  return text;
}

std::string step_in(std::string_view wrapping) {
  static const LazyRE2 kStep = {R"re((?s)^(.*?)\sCaused by:|while running (\w+) node\.|In Node, \("[^"]*", (\w+),)re",
                                RE2::Latin1};
  static const LazyRE2 kNode = {R"((node )?#\d+ "[^"]*" | ToTypedTranslator)", RE2::Latin1};
  std::string outermost, running, checking;
  RE2::PartialMatch(wrapping, *kStep, &outermost, &running, &checking);
  RE2::GlobalReplace(&outermost, *kNode, "");
  return on_one_line(absl::StrCat(outermost, running, checking));
}

}  // namespace

FailureMessage FailureMessage::parse(std::string_view message) {
  // Runtimes wrap a cause in the places that it has passed through, so it follows the last of those.
  static const LazyRE2 kWrapping = {
      R"((?s)(.*(?:Caused by:|(?:\| |\n\s*)\d+: )"
      R"(|\] : \d+ : \w+ : |Status Message:|Load model from \S+ failed:|Exception during \w+: |\) , Error | was false\. )"
      R"(|\.(?:c|cc|cpp|h|hpp|rs)(?::\d+)+:?(?: error: \(-\d+:(?:Unspecified error\))?)?)))",
      RE2::Latin1};
  static const LazyRE2 kFunction = {R"( ?in function '[^']*'|^ (?:\S+ ){0,3}onnxruntime::.*?[)>](?: const)?( [A-Z]))",
                                    RE2::Latin1};
  const std::string whole = without_openvino_trail(without_place(message));
  std::string_view rest = whole, wrapping;
  RE2::Consume(&rest, *kWrapping, &wrapping);
  std::string cause(rest);
  RE2::GlobalReplace(&cause, *kFunction, R"(\1)");
  // What is left of OpenCV's code, such as "(-215:Assertion failed)".
  if (const size_t closing = cause.find(')'); closing < cause.find('(')) cause[closing] = ':';
  if (on_one_line(cause).size() < kShortestCause) return {"", whole};
  return {step_in(wrapping), std::string(absl::StripAsciiWhitespace(cause))};
}

std::string_view without_place(std::string_view message) {
  static const LazyRE2 kPlace = {R"((?:regression: )?(?:test_data_\S+: )?(?:output \d+(?: '[^']*')?: )?)", RE2::Latin1};
  RE2::Consume(&message, *kPlace);
  return message;
}

bool speaks_of_types(std::string_view message) {
  static const LazyRE2 kTypeWord = {
      R"((?i)\b(d|data|datum)?types?\b|implementation|kernel|\b(cv_\d|[fiu]\d\d?\b|b?float|u?int\d|bool|double|string))",
      RE2::Latin1};
  return RE2::PartialMatch(message, *kTypeWord);
}

std::string on_one_line(std::string_view text) {
  static const LazyRE2 kBreaks = {R"(\s+(?:\|(?: >)?(?: :)?(?:\s+|$))*)", RE2::Latin1};
  std::string line = absl::StrCat(" ", text);
  RE2::GlobalReplace(&line, *kBreaks, " ");
  return std::string(absl::StripAsciiWhitespace(line));
}

}  // namespace assay
