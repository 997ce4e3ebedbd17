#include "reference_ops/base/memory.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/movement/parts.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

int64_t length_of(const Node& node) { return std::ssize(node.value(0).sequence().items); }

// The position in input `i`, which counts from the end if negative, and may be at most `last`.
int64_t position_in(const Node& node, int i, int64_t last) {
  const int64_t length = length_of(node);
  const int64_t position = node.has_input(i) ? node.input_integer(i) : last;
  require(last >= 0, "the sequence is empty");
  require(position >= -length && position <= last, "position ", position, " is out of range for a sequence of ",
          length);
  return position < 0 ? position + length : position;
}

void sequence_empty(Node& node) { node.output(Sequence{element_type_from_number(node.integer_or("dtype", 1)), {}}); }

void sequence_construct(Node& node) {
  Sequence sequence;
  for (Tensor& item : node.inputs()) sequence.items.emplace_back(std::move(item));
  node.output(std::move(sequence));
}

void sequence_length(Node& node) { node.output(make_scalar(ElementType::kInt64, length_of(node))); }

void sequence_at(Node& node) {
  require(node.has_input(1), "input 'position' is missing");
  node.output(node.value(0).sequence().items[position_in(node, 1, length_of(node) - 1)]);
}

void sequence_insert(Node& node) {
  const int64_t position = position_in(node, 2, length_of(node));
  const Tensor& item = node.input(1);
  Sequence sequence = node.take(0).release_sequence();
  require(sequence.element_type == item.type() || sequence.element_type == ElementType::kUndefined, "a sequence of ",
          sequence.element_type, " cannot hold a tensor of ", item.type());
  // Items that share one tensor take room too, and twice if the sequence is copied.
  check_memory(2 * std::ssize(sequence.items), sizeof(Value));
  sequence.items.insert(sequence.items.begin() + position, item);
  node.output(std::move(sequence));
}

void sequence_erase(Node& node) {
  const int64_t position = position_in(node, 1, length_of(node) - 1);
  Sequence sequence = node.take(0).release_sequence();
  sequence.items.erase(sequence.items.begin() + position);
  node.output(std::move(sequence));
}

void split_to_sequence(Node& node) {
  const Tensor& x = node.input(0);
  const int64_t axis = normalize_axis(node.integer("axis"), x.rank());
  const bool given = node.has_input(1);
  const Ints lengths = given && node.input(1).rank() > 0
                           ? node.input_integers(1)
                           : chunk_lengths(x.dim(axis), given ? node.input_integer(1) : 1);
  const bool keeps_axis = given || node.flag("keepdims");
  Shape squeezed = x.shape();
  squeezed.erase(squeezed.begin() + axis);
  Sequence sequence{x.type(), {}};
  for (const Tensor& part : split_axis(x, axis, lengths)) {
    sequence.items.emplace_back(keeps_axis ? part : part.reshaped(squeezed));
  }
  node.output(std::move(sequence));
}

void concat_from_sequence(Node& node) {
  std::vector<Tensor> parts;
  for (const Value& item : node.value(0).sequence().items) parts.push_back(item.tensor());
  const int64_t axis = node.integer("axis");
  node.output(node.flag("new_axis") ? stack(std::move(parts), axis) : concatenate(parts, axis));
}

const Family kSequence("sequences", [](Registry& registry) {
  registry.add("SequenceEmpty", 11, sequence_empty);
  registry.add("SequenceConstruct", 11, sequence_construct);
  registry.add("SequenceLength", 11, sequence_length);
  registry.add("SequenceAt", 11, sequence_at);
  registry.add("SequenceInsert", 11, sequence_insert);
  registry.add("SequenceErase", 11, sequence_erase);
  registry.add("SplitToSequence", 11, split_to_sequence);
  registry.add("ConcatFromSequence", 11, concat_from_sequence);
  registry.declare({"SequenceConstruct"}, {.copies = InputSet::from(0)});
  registry.declare({"SequenceLength"}, {.shape_only = {0}});
  registry.declare({"SequenceAt", "SequenceErase"}, {.copies = {0}, .indices = {{.input = 1, .into = kNoInput}}});
  registry.declare({"SequenceInsert"}, {.copies = {0, 1}, .indices = {{.input = 2, .into = kNoInput}}});
  registry.declare({"SplitToSequence"}, {.copies = {0}, .shapes = {1}});
  registry.declare({"ConcatFromSequence"}, {.copies = {0}});
});

}  // namespace
}  // namespace assay
