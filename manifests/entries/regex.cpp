#include "manifests/entries/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "re2/re2.h"

namespace assay {
namespace {

// Steps from one starting position: some milliseconds, and a thousand times what real lists need.
constexpr uint32_t kMatchLimit = 1'000'000;
constexpr uint32_t kHeapLimitKibibytes = 64 << 10;

// Takes an escape from the start of `rest`.
std::string take_escape(std::string_view& rest) {
  static const LazyRE2 kCodePoint = {R"(\\(?:u([[:xdigit:]]{4})|U([[:xdigit:]]{8})))"};
  if (std::string four, eight; RE2::Consume(&rest, *kCodePoint, &four, &eight))
    return absl::StrCat("\\x{", four, eight, "}");
  // These two are not Python's, but our own format has always had them.
  size_t length = 2;
  if (rest.starts_with("\\Q")) length = std::min(rest.find("\\E"), rest.size()) + 2;
  if (rest.starts_with("\\x{")) length = std::min(rest.find('}'), rest.size()) + 1;
  const std::string_view escape = rest.substr(0, length);
  rest.remove_prefix(escape.size());
  return escape == "\\Z" ? "\\z" : escape == "\\v" ? "\\x0B" : std::string(escape);
}

std::string take_set(std::string_view& rest) {
  static const LazyRE2 kOpening = {R"((\[\^?\]?))"};
  static const LazyRE2 kMember = {R"((\[:\^?[a-z]+:\]|[^\]]))", RE2::Latin1};
  std::string set;
  RE2::Consume(&rest, *kOpening, &set);
  for (std::string member; !rest.empty() && rest[0] != ']'; set += member) {
    if (rest[0] == '\\') {
      member = take_escape(rest);
    } else if (RE2::Consume(&rest, *kMember, &member) && member.size() == 1 && absl::ascii_ispunct(member[0]) &&
               member != "-") {
      member.insert(0, "\\");  // or PCRE2 takes [:a:] and [.a.] for POSIX's
    }
  }
  return set;
}

std::string pcre2_message(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

template <class T>
using Pcre2Handle = std::unique_ptr<T, void (*)(T*)>;

}  // namespace

std::string from_python_regex(std::string_view regex) {
  // Python fills in a missing minimum, and takes braces with spaces in them for plain text.
  static const LazyRE2 kCount = {R"(\{(?:0*(\d+)|0*(\d*)(,)0*?([1-9]\d*|0|))\})"};
  static const LazyRE2 kSpacedCount = {R"(^\{[\d,]*[ \t][\d, \t]*\})"};
  static const LazyRE2 kComment = {R"(\(\?#[^)]*\))", RE2::Latin1};
  std::string result;
  while (!regex.empty()) {
    if (regex[0] == '\\') {
      result += take_escape(regex);
    } else if (regex[0] == '[') {
      result += take_set(regex);
    } else if (std::string exact, least, comma, most;
               regex[0] == '{' && RE2::Consume(&regex, *kCount, &exact, &least, &comma, &most)) {
      absl::StrAppend(&result, "{", exact, least.empty() && !comma.empty() ? "0" : least, comma, most, "}");
    } else if (regex[0] != '(' || !RE2::Consume(&regex, *kComment)) {
      if (regex[0] == '{' && RE2::PartialMatch(regex, *kSpacedCount)) result += '\\';
      result += regex[0];
      regex.remove_prefix(1);
    }
  }
  return result;
}

std::string without_posix_classes(std::string_view regex) { return absl::StrReplaceAll(regex, {{"[:", "[\\:"}}); }

struct Regex::Engines {
  explicit Engines(const std::string& source) : linear(source, RE2::Quiet) {
    static const LazyRE2 kUnicodeClass = {R"(\\[wWdDsSbB])", RE2::Latin1};
    if (linear.ok() && !RE2::PartialMatch(source, *kUnicodeClass)) return;
    int error = 0;
    PCRE2_SIZE offset = 0;
    backtracking.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                     PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, &error, &offset, nullptr));
    if (!backtracking && !linear.ok()) fault = pcre2_message(error);
  }

  RE2 linear;
  Pcre2Handle<pcre2_code> backtracking{nullptr, pcre2_code_free};
  std::string fault;
};

Regex::Regex(std::string source) : source_(std::move(source)) {}
Regex::~Regex() = default;

const Regex::Engines& Regex::engines() const {
  std::call_once(once_, [this] { engines_ = std::make_unique<Engines>(source_); });
  return *engines_;
}

const std::string& Regex::fault() const { return engines().fault; }

bool Regex::is_found_in(std::string_view text) const {
  const auto& [linear, backtracking, fault] = engines();
  if (!backtracking || (linear.ok() && std::ranges::all_of(text, absl::ascii_isascii)))
    return linear.ok() && RE2::PartialMatch(text, linear);

  const Pcre2Handle<pcre2_match_context> limits(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  const Pcre2Handle<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!limits || !match) throw std::bad_alloc();
  pcre2_set_match_limit(limits.get(), kMatchLimit);
  pcre2_set_heap_limit(limits.get(), kHeapLimitKibibytes);
  const int result = pcre2_match(backtracking.get(), reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()),
                                 text.size(), 0, 0, match.get(), limits.get());
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  throw MatchLimitError(absl::StrCat("the regex backtracks too much on '", text.substr(0, 200), "' (",
                                     pcre2_message(result), "); remove nested repeats such as (a+)+"));
}

}  // namespace assay
