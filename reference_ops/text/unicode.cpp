#include "reference_ops/text/unicode.h"

#include <utf8proc.h>

#include "reference_ops/base/error.h"

namespace assay {
namespace {

constexpr int32_t kAsciiEnd = 0x80;
constexpr int32_t kNextLine = 0x85;
constexpr int32_t kSharpS = 0xDF;
constexpr int32_t kDottedCapitalI = 0x130;
constexpr int32_t kDotlessSmallI = 0x131;
constexpr int32_t kCapitalSigma = 0x3A3;

bool is_turkic(std::string_view locale) {
  std::string language(locale.substr(0, locale.find_first_of("_-.@")));
  for (char& letter : language) letter = static_cast<char>(utf8proc_tolower(static_cast<uint8_t>(letter)));
  return language == "tr" || language == "az";
}

bool folds_to_several(int32_t character) {
  utf8proc_int32_t folded[4];
  return utf8proc_decompose_char(character, folded, std::size(folded), UTF8PROC_CASEFOLD, nullptr) > 1;
}

}  // namespace

int32_t pop_character(std::string_view& utf8) {
  utf8proc_int32_t character = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(utf8.data()), std::ssize(utf8), &character);
  require(length > 0, "a string is not valid UTF-8");
  utf8.remove_prefix(length);
  return character;
}

bool is_white_space(int32_t character) {
  if (character < kAsciiEnd) return character == ' ' || (character >= '\t' && character <= '\r');
  const utf8proc_category_t category = utf8proc_category(character);
  return character == kNextLine || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

CaseMapper::CaseMapper(std::string_view locale) : turkic_(is_turkic(locale)) {}

std::string CaseMapper::change(std::string_view utf8, bool to_upper) {
  std::string result;
  while (!utf8.empty()) {
    uint8_t bytes[4];
    const auto length = utf8proc_encode_char(change(pop_character(utf8), to_upper), bytes);
    result.append(reinterpret_cast<const char*>(bytes), length);
  }
  return result;
}

// The way through upper case joins letters that share a capital, such as the two small sigmas. The dotless i shares
// one with i, but is a letter of its own.
std::string CaseMapper::fold(std::string_view utf8) {
  constexpr std::string_view kDotless = "\u0131";
  std::string result;
  for (size_t at = utf8.find(kDotless); at != utf8.npos; at = utf8.find(kDotless)) {
    result.append(lower(upper(utf8.substr(0, at)))).append(kDotless);
    utf8.remove_prefix(at + kDotless.size());
  }
  return result + lower(upper(utf8));
}

int32_t CaseMapper::change(int32_t character, bool to_upper) {
  if (turkic_ && character == (to_upper ? 'i' : 'I')) return to_upper ? kDottedCapitalI : kDotlessSmallI;
  if (to_upper) {
    met_special_casing_ |= character >= kAsciiEnd && folds_to_several(character);
    // utf8proc departs from Unicode's table here, and gives the capital sharp s.
    return character == kSharpS ? character : utf8proc_toupper(character);
  }
  met_special_casing_ |= character == kCapitalSigma || (character == kDottedCapitalI && !turkic_);
  return utf8proc_tolower(character);
}

}  // namespace assay
