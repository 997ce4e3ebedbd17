#pragma once

#include <string>
#include <string_view>

namespace assay {

// A failure's message without what says only where it happened: the data set, the output, source files and functions.
struct FailureMessage {
  static FailureMessage parse(std::string_view message);

  std::string step;   // what the runtime was doing, if it says: "TractError: Translating Pad"
  std::string cause;  // the innermost one; it may have several lines
};

// Without the data set and the output that our own messages begin with.
std::string_view without_place(std::string_view message);
// Also drops the " | " with which a worker joins lines.
std::string on_one_line(std::string_view text);

// Whether the message names an element type, or has a word such as "dtype" or "kernel".
bool speaks_of_types(std::string_view message);

}  // namespace assay
