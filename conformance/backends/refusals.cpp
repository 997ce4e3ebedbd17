#include "conformance/backends/refusals.h"

#include <re2/re2.h>

namespace assay {

bool sounds_like_refusal(std::string_view message) {
  static const RE2 kRefusal(kRefusalPattern);
  static const RE2 kBug(kPythonBugPattern);
  return RE2::PartialMatch(message, kRefusal) && !RE2::PartialMatch(message, kBug);
}

}  // namespace assay
