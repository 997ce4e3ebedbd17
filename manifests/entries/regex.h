#pragma once

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>

namespace assay {

// A regex for Python's `re`, spelled so that RE2 and PCRE2 read it as Python does.
std::string from_python_regex(std::string_view regex);

// Python has no classes such as [[:alpha:]], and reads those letters as a plain set. This makes us do the same.
std::string without_posix_classes(std::string_view regex);

// Thrown by a search that backtracks past the limit. No answer would be safe: it could excuse a failure.
struct MatchLimitError : std::runtime_error {
  using std::runtime_error::runtime_error;
  int entry = -1;  // the id that the pattern has in its set, if it is in one
};

// A regex that is compiled on first use. RE2 runs it in linear time where it can. PCRE2 runs the rest: look-around,
// back-references, and \w or \b on text that is not ASCII. Safe to use from several threads.
class Regex {
 public:
  explicit Regex(std::string source);
  ~Regex();

  // Why it cannot be compiled; empty where it can.
  const std::string& fault() const;

  // False for a regex with a fault. Throws MatchLimitError.
  bool is_found_in(std::string_view text) const;

 private:
  struct Engines;
  const Engines& engines() const;

  std::string source_;
  mutable std::once_flag once_;
  mutable std::unique_ptr<Engines> engines_;
};

}  // namespace assay
