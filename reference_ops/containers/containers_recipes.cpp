// Sequences and optionals.
#include "reference_ops/recipes/lists.h"

namespace assay {
namespace {

// Gives input 0 a sequence of tensors that differ in their first dimension, and returns its length.
int64_t ragged_sequence(Draft& draft, int64_t least) {
  Shape shape = draft.shape();
  Sequence sequence{draft.type(0), {}};
  const int64_t length = draft.is(Flavour::kEmpty) ? least : draft.between(2, 4);
  for (int64_t i = 0; i < length; ++i) {
    sequence.items.emplace_back(draft.values(draft.type(0), shape));
    if (!shape.empty() && draft.vary()) shape[0] = draft.size();
  }
  draft.input(0, sequence);
  return length;
}

void sequence_empty(Draft& draft) {
  if (draft.output_type() != ElementType::kFloat32 || draft.vary()) {
    draft.set("dtype", static_cast<int>(draft.output_type()));
  }
}

void sequence_construct(Draft& draft) {
  const int count = draft.pick({2, 1, 4});
  for (int i = 0; i < count; ++i) draft.fill(i, draft.shape());
}

void at_position(Draft& draft) {
  const int64_t length = ragged_sequence(draft, 1);
  if (draft.op() == "SequenceAt" || draft.vary()) draft.set("position", draft.between(-length, length - 1));
}

void sequence_insert(Draft& draft) {
  const int64_t length = ragged_sequence(draft, 0);
  draft.input(1, draft.values(draft.type(0), draft.shape()));
  if (draft.vary()) draft.set("position", draft.between(-length, length));
}

void split_to_sequence(Draft& draft) {
  const Shape shape = draft.shape(1);
  draft.fill(0, shape);
  const int64_t size = shape[draft.choose_axis(shape)];
  if (draft.vary()) draft.set("keepdims", 0);
  if (!draft.vary()) return;
  const int64_t number = draft.between(1, 3);
  draft.set("split", draft.vary() ? Attribute(number) : random_parts(draft, size, number));
}

void concat_from_sequence(Draft& draft) {
  const bool stacks = draft.vary();
  const Shape shape = draft.shape(stacks ? 0 : 1);
  draft.fill(0, shape);
  if (stacks) draft.set("new_axis", 1);
  draft.set("axis", draft.axis(std::ssize(shape) + (stacks ? 1 : 0)));
}

void optional_input(Draft& draft) {
  const bool may_omit = draft.op() == "OptionalHasElement" && draft.version() >= 18;
  if (!may_omit || !draft.is(Flavour::kEmpty)) draft.fill(0, draft.shape());
}

const Recipes kContainers([](Recipes& recipes) {
  recipes.add({"SequenceEmpty"}, sequence_empty);
  recipes.add({"SequenceConstruct"}, sequence_construct);
  recipes.add({"SequenceLength"}, [](Draft& draft) { ragged_sequence(draft, 0); });
  recipes.add({"SequenceAt", "SequenceErase"}, at_position);
  recipes.add({"SequenceInsert"}, sequence_insert);
  recipes.add({"SplitToSequence"}, split_to_sequence);
  recipes.add({"ConcatFromSequence"}, concat_from_sequence);
  recipes.add({"Optional", "OptionalHasElement", "OptionalGetElement"}, optional_input);
});

}  // namespace
}  // namespace assay
