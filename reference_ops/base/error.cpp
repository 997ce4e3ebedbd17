#include "reference_ops/base/error.h"

#include <array>
#include <charconv>

namespace assay {

void append_text(std::string& out, std::string_view part) { out += part; }

void append_text(std::string& out, double part) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), part).ptr);
}

void append_text(std::string& out, const std::vector<int64_t>& part) {
  out += '[';
  for (size_t i = 0; i < part.size(); ++i) out += (i > 0 ? ", " : "") + std::to_string(part[i]);
  out += ']';
}

}  // namespace assay
