#include <algorithm>
#include <functional>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/watch.h"
#include "reference_ops/primitives/map_words.h"

namespace assay {
namespace {

ElementType type_of_bits(const Node& node) {
  const ElementType type = node.input(0).type();
  require(is_integer(type) || type == ElementType::kBool, "expected integers, not ", type);
  return type;
}

template <class Operation>
void bitwise(Node& node) {
  const BinaryOperands in = binary_operands(node);
  with_word(type_of_bits(node), [&]<class Word>() {
    node.output(map_words<Word, Word, Word>(Tensor(in.a.type(), in.shape), Operation(), in.a, in.b));
  });
}

void bitwise_not(Node& node) {
  const ElementType type = type_of_bits(node);
  const uint64_t all_bits = type == ElementType::kBool ? 1 : ~uint64_t{0} >> (64 - info(type).bits);
  with_word(type, [&]<class Word>() {
    const auto flip = [mask = static_cast<Word>(all_bits)](Word x) { return x ^ mask; };
    node.output(map_words<Word, Word>(allocate_like_input(node), flip, node.input(0)));
  });
}

// On any type but bool it would be a guess whether bits or truth values are meant.
template <void (*kBitwise)(Node&)>
void logical(Node& node) {
  require(node.input(0).type() == ElementType::kBool, "expected bool, not ", node.input(0).type());
  kBitwise(node);
}

template <class T>
void shift(Node& node, bool left) {
  const BinaryOperands in = binary_operands(node);
  const auto formula = [left](T x, uint64_t amount) -> uint64_t {
    if (left) return amount < 64 ? static_cast<uint64_t>(x) << amount : 0;
    return amount < 64 ? x >> amount : x >> 63 >> 1;
  };
  Watch too_far(
      [width = static_cast<uint64_t>(info(in.a.type()).bits)](T, uint64_t amount) { return amount >= width; });
  node.output(too_far.template map<uint64_t, T, uint64_t>(Tensor(in.a.type(), in.shape), formula, in.a, in.b));
  if (too_far.met() && node.version() < 28)
    node.unspecified("a shift by the type's width or more shifts out every bit");
}

void bit_shift(Node& node) {
  const bool left = node.choice_index("direction", {"LEFT", "RIGHT"}) == 0;
  is_signed(type_of_bits(node)) ? shift<int64_t>(node, left) : shift<uint64_t>(node, left);
}

const Family kLogic("logic", [](Registry& registry) {
  registry.add("Not", 1, logical<bitwise_not>);
  registry.add("And", 1, logical<bitwise<std::bit_and<>>>);
  registry.add("Or", 1, logical<bitwise<std::bit_or<>>>);
  registry.add("Xor", 1, logical<bitwise<std::bit_xor<>>>);
  registry.add("BitwiseNot", 18, bitwise_not);
  registry.add("BitwiseAnd", 18, bitwise<std::bit_and<>>);
  registry.add("BitwiseOr", 18, bitwise<std::bit_or<>>);
  registry.add("BitwiseXor", 18, bitwise<std::bit_xor<>>);
  registry.add("BitShift", 11, bit_shift);
  registry.declare({"Not", "And", "Or", "Xor", "BitwiseNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift"},
                   {.elementwise = true});
});

}  // namespace
}  // namespace assay
