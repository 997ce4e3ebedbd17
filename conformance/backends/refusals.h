#pragma once

#include <string_view>

// How a backend's own words are read, by the Python worker, the pytest plugin and imports alike. Both patterns must
// mean the same to RE2 and to Python's `re`.
namespace assay {

// What backends say, or call their exceptions, when they lack something.
inline constexpr std::string_view kRefusalPattern =
    R"((?i)not[ _]implemented|NotImplemented(Error|Exception)?\b|unimplemented|NotSupposedToImplement)"
    R"(|not (yet |currently )?(registered or )?supported|does(n't| not) support|(is|are) (currently )?unsupported)"
    R"(|unsupported[ _]?(op|d?type|data|model|element|attribute|feature|layer|node|error|exception))"
    R"(|no conversion rule|no op registered|is not a registered function/op|only \*guarantees\* support)"
    R"(|could not find an implementation|no implementation for|no registered implementation)"
    R"(|fallback to CPU EP has been explicitly disabled)"
    // The exception's class, as Python prints it before the message.
    R"(|(?-i:(Unsupported|NotSupported|NotImplemented|NotYetSupported|NotYetImplemented)\w*)(:|$))";

// Python's own words for a bug, which sound alike.
inline constexpr std::string_view kPythonBugPattern =
    R"(\bio\.UnsupportedOperation|)"
    "unsupported operand type|not supported between instances|' object does(n't| not) support";

bool sounds_like_refusal(std::string_view message);

}  // namespace assay
