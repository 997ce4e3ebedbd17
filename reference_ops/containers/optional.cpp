#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

void make_optional(Node& node) {
  require(node.has_input(0) || node.has("type"), "it needs an input or attribute 'type'");
  node.output(Optional{node.has_input(0) ? std::make_shared<const Value>(node.take(0)) : nullptr});
}

// A plain value stands for an optional that holds it. Null where there is nothing.
const Value* content_of(const Value& value) {
  return value.kind() == ValueKind::kOptional ? value.optional().content.get() : &value;
}

void optional_has_element(Node& node) {
  const bool filled = node.has_input(0) && content_of(node.value(0)) != nullptr;
  node.output(make_scalar(ElementType::kBool, static_cast<uint64_t>(filled)));
}

void optional_get_element(Node& node) {
  const Value* content = content_of(node.value(0));
  require(content != nullptr, "the optional is empty");
  node.output(*content);
}

const Family kOptional("optionals", [](Registry& registry) {
  registry.add("Optional", 15, make_optional);
  registry.add("OptionalHasElement", 15, optional_has_element);
  registry.add("OptionalGetElement", 15, optional_get_element);
  registry.declare({"Optional", "OptionalGetElement"}, {.copies = {0}});
  registry.declare({"OptionalHasElement"}, {.shape_only = {0}});
});

}  // namespace
}  // namespace assay
