#include "interpreter/execution/signature.h"

#include <algorithm>
#include <array>

namespace assay {

void Signature::check(const Node& node) const {
  constexpr int kMaxGroups = 16;
  std::array<ElementType, kMaxGroups> group_types{};
  for (int i = 0; i < node.input_count() && !parameters.empty(); ++i) {
    if (!node.has_input(i)) continue;
    const Parameter& parameter = parameters[std::min<size_t>(i, parameters.size() - 1)];
    const Value& value = node.value(i);
    const ValueKind kind = value.kind();
    const ElementType type = value.element_type();
    uint64_t allowed = kind == ValueKind::kTensor     ? parameter.tensors
                       : kind == ValueKind::kSequence ? parameter.sequences
                       : kind == ValueKind::kOptional ? parameter.optionals
                                                      : parameter.maps;
    // A plain value may stand for an optional that holds it, as it does in a Loop's body.
    if (allowed == 0 && kind != ValueKind::kMap) allowed = parameter.optionals;
    require(allowed != 0, "input '", parameter.name, "' cannot be a ", to_string(kind));
    if (type == ElementType::kUndefined) continue;
    if ((allowed >> static_cast<int>(type) & 1) == 0) {
      node.deviation(text("the schema does not allow ", type, " for input '", parameter.name, "'"));
    }
    if (parameter.group < 0 || parameter.group >= kMaxGroups) continue;
    ElementType& first = group_types[parameter.group];
    require(first == ElementType::kUndefined || first == type, "input '", parameter.name, "' is ", type,
            ", but must have the type of an earlier input, ", first);
    first = type;
  }
}

}  // namespace assay
