#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "manifests/entries/manifest.h"
#include "manifests/readers/lines.h"

namespace assay {

// Enough for any explanation, and a bound on what one comment costs each entry below it.
inline constexpr size_t kLongestReason = 1000;

// Whether the line is a comment that speaks of the entries below it.
bool is_heading(const Line& line);

// The number of lines at the top that speak of the file itself, as a licence does.
size_t file_header_length(const std::vector<Line>& lines);

// The words with which a trailing comment repeats the one above: "---- same as above ---". Empty if it has none.
std::string_view ditto_in(std::string_view comment);

// The reason that comments give each line, by line number: its own trailing comment, or else the comment that
// heads its block. A block ends at a blank line, at the next comment, or where a JSON list or a Python block does.
std::vector<std::string> reasons_by_line(const std::vector<Line>& lines);

// Sets the reason, and the issue that it links to.
void set_reason(Entry& entry, std::string_view reason);

// The platform that the prose blames, such as "MacOS" or "ARM"; empty where it names none.
std::string platform_in_prose(std::string_view prose);

// `unsupported` where the prose says that something is lacking; `disabled` where it says otherwise, or nothing.
EntryStatus status_from_prose(std::string_view prose);

}  // namespace assay
