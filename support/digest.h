#pragma once

#include <string>
#include <string_view>

namespace assay {

// In hexadecimal.
std::string sha256(std::string_view bytes);
inline std::string short_digest(std::string_view bytes) { return sha256(bytes).substr(0, 16); }

}  // namespace assay
