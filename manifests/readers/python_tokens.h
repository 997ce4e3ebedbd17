#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

struct PythonToken {
  enum class Kind { kWord, kString, kFormattedString, kSymbol };
  Kind kind;
  std::string_view text;
  std::string value;  // of a string
};

// A logical line: brackets and backslashes join physical ones.
struct PythonStatement {
  size_t indent = 0;
  std::vector<PythonToken> tokens;
};

// Splits source into tokens, without its comments. The views point into `source`. Throws ReadError.
std::vector<PythonStatement> tokenize_python(std::string_view source);

}  // namespace assay
