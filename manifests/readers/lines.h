#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "manifests/entries/manifest.h"

namespace assay {

// Drops white space at both ends, with what pasting brings: a page's no-break spaces and a terminal's colour codes.
std::string_view trim(std::string_view text);

// The same, and within the text too.
std::string as_typed(std::string_view text);

struct Line {
  int number = 0;
  std::string_view text;     // trimmed
  std::string_view code;     // before the comment marker, trimmed
  std::string_view comment;  // after it, trimmed
};

// Where the line after the one that holds `offset` starts; one past the text's end after the last.
size_t next_line(std::string_view text, size_t offset);

// Splits at LF, CRLF or CR. The views point into `text`.
std::vector<Line> split_lines(std::string_view text, std::string_view comment_marker = "#");

// `part` must be a view into the manifest's text.
Span span_of(const Manifest& manifest, std::string_view part);

// Finds the line of a byte.
class LineIndex {
 public:
  explicit LineIndex(std::string_view text);
  int line_at(size_t offset) const;

 private:
  std::vector<size_t> starts_;
};

// The file's extension in lower case: ".json".
std::string extension_of(const Manifest& manifest);

// Whether a regex, in which ^ and $ stand for the ends of a line, is found in the text.
bool contains_match(std::string_view text, std::string_view regex);

// Whether the file's name says that it is code or structured data, and so no list of lines.
bool has_structured_extension(const Manifest& manifest);

}  // namespace assay
