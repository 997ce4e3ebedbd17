#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Helpers for the text of messages.
namespace assay {

// "1 case", "2 cases".
inline std::string count_of(int64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

// The first `length` bytes at most, in whole characters, and "..." where that is not all.
inline std::string shortened(std::string_view text, size_t length) {
  if (text.size() <= length) return std::string(text);
  while (length > 0 && (text[length] & 0xC0) == 0x80) --length;
  return std::string(text.substr(0, length)).append("...");
}

}  // namespace assay
