#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay {

// Removes the first character from text that is not empty. Text that is not UTF-8 is an error.
int32_t pop_character(std::string_view& utf8);

// Unicode's White_Space property.
bool is_white_space(int32_t character);

// Unicode's simple case mapping, which turns each character into one character, whatever the machine's locales.
class CaseMapper {
 public:
  explicit CaseMapper(std::string_view locale);

  std::string lower(std::string_view utf8) { return change(utf8, false); }
  std::string upper(std::string_view utf8) { return change(utf8, true); }

  // Equal for words that differ only in case.
  std::string fold(std::string_view utf8);
  // Whether it has met a character that Unicode's full mapping may treat otherwise.
  bool met_special_casing() const { return met_special_casing_; }

 private:
  std::string change(std::string_view utf8, bool to_upper);
  int32_t change(int32_t character, bool to_upper);

  bool turkic_;
  bool met_special_casing_ = false;
};

}  // namespace assay
