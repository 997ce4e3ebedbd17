#include "reference_ops/core/traits.h"

#include <map>

namespace assay {
namespace {

std::map<std::string, Traits, std::less<>>& declared() {
  static std::map<std::string, Traits, std::less<>> all;
  return all;
}

}  // namespace

// Traits belong to an operator's name, whichever registry holds its kernel.
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Registry::declare(std::initializer_list<std::string_view> ops, const Traits& traits) {
  for (const std::string_view op : ops) declared().insert_or_assign(std::string(op), traits);
}

const Traits& traits_of(std::string_view op) {
  static const Traits kNone;
  const auto found = declared().find(op);
  return found == declared().end() ? kNone : found->second;
}

const Traits& traits_of(std::string_view domain, std::string_view op) {
  return domain.empty() || domain == "ai.onnx" ? traits_of(op) : traits_of(text(domain, ".", op));
}

}  // namespace assay
