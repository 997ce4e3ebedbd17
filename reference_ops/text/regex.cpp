#include <re2/re2.h>

#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

void regex_full_match(Node& node) {
  const RE2& pattern = node.prepared([&] { return RE2(node.string("pattern"), RE2::Quiet); });
  if (pattern.error_code() == RE2::ErrorPatternTooLarge) over_limit("attribute 'pattern' is too large for RE2");
  require(pattern.ok(), "attribute 'pattern' is not valid RE2 syntax: ", pattern.error());
  const Tensor& x = node.input(0);
  const Array<uint64_t> matches(ElementType::kBool, x.shape());
  uint64_t* out = matches.data();
  TimeChecker time;
  for (const std::string& element : x.strings()) {
    *out++ = RE2::FullMatch(element, pattern) ? 1 : 0;
    time.after(std::ssize(element));
  }
  node.output(matches);
}

const Family kRegex("strings", [](Registry& registry) {
  registry.add("RegexFullMatch", 20, regex_full_match);
  registry.declare({"RegexFullMatch"}, {.elementwise = true});
});

}  // namespace
}  // namespace assay
