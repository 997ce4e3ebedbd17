#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

// Levenshtein distance, or some value above `limit` once it is known to be larger.
size_t edit_distance(std::string_view left, std::string_view right, size_t limit);

// "unknown status 'disable'; did you mean 'disabled'?", or the choices where none is near.
std::string unknown_word(std::string_view kind, std::string_view word, const std::vector<std::string>& choices);

}  // namespace assay
