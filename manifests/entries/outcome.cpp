#include "manifests/entries/outcome.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace assay {
namespace {

constexpr std::array<std::string_view, 9> kOutcomes = {"pass",    "mismatch", "refused", "error",   "crash",
                                                       "timeout", "invalid",  "not_run", "unjudged"};
constexpr std::array<std::string_view, 7> kClasses = {"passing",    "fixed",   "unsupported", "disabled",
                                                      "regression", "skipped", "unjudged"};

template <class Enum, size_t N>
std::optional<Enum> parse(const std::array<std::string_view, N>& names, std::string_view text) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view to_string(Outcome outcome) { return kOutcomes[static_cast<size_t>(outcome)]; }
std::string_view to_string(TestClass test_class) { return kClasses[static_cast<size_t>(test_class)]; }
std::optional<Outcome> parse_outcome(std::string_view text) { return parse<Outcome>(kOutcomes, text); }
std::optional<TestClass> parse_test_class(std::string_view text) { return parse<TestClass>(kClasses, text); }

Outcome outcome_of_skip(std::string_view reason) {
  return absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(reason), to_string(Outcome::kUnjudged))
             ? Outcome::kUnjudged
             : Outcome::kNotRun;
}

}  // namespace assay
