#include "conformance/backends/refusals.h"

#include <re2/re2.h>

namespace assay {

bool sounds_like_refusal(std::string_view message) {
  static const LazyRE2 kRefusal = {kRefusalPattern.data()};
  static const LazyRE2 kBug = {kPythonBugPattern.data()};
  return RE2::PartialMatch(message, *kRefusal) && !RE2::PartialMatch(message, *kBug);
}

}  // namespace assay
