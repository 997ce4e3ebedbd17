#include "conformance/generation/data_sets.h"

#include "interpreter/formats/type_proto.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {

Tensor resampled(const Tensor& tensor, const Shape& shape, Random& random) {
  if (tensor.size() == 0) return Tensor::zeros(tensor.type(), shape);
  Ints positions(element_count(shape));
  for (int64_t& position : positions) position = random.integer(0, tensor.size() - 1);
  return take(tensor.reshaped({tensor.size()}), 0, positions).reshaped(shape);
}

bool vanishes(const Traits& traits, const Feeds& inputs, const std::vector<Value>& outputs) {
  const auto is_empty = [](const Value& value) {
    return value.kind() == ValueKind::kTensor && value.tensor().size() == 0;
  };
  const bool may_select_nothing = !traits.copies.empty() || !traits.shapes.empty() || !traits.shape_only.empty() ||
                                  traits.step.always() || traits.branches;
  return !may_select_nothing && std::ranges::any_of(outputs, is_empty) &&
         std::ranges::none_of(inputs, is_empty, &Feeds::value_type::second);
}

ValueType common_type(const std::vector<Value>& sets, Symbols* symbols) {
  ValueType type = type_of(sets[0]);
  for (int64_t axis = 0; type.shape && axis < std::ssize(*type.shape); ++axis) {
    Ints sizes;
    for (const Value& set : sets) sizes.push_back(set.tensor().dim(axis));
    if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes)) continue;
    Dimension& dimension = (*type.shape)[axis] = {};
    if (symbols != nullptr) dimension.name = symbols->try_emplace(sizes, text("n", symbols->size())).first->second;
  }
  return type;
}

}  // namespace assay
