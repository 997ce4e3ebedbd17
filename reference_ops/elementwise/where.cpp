#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map_words.h"

namespace assay {
namespace {

Tensor select_numbers(const Tensor& condition, const Tensor& x, const Tensor& y, const Shape& shape) {
  const ElementType storage = common_storage(x, y);
  return with_word(storage, [&]<class Word>() {
    const auto pick = [](uint8_t holds, Word a, Word b) { return holds != 0 ? a : b; };
    return map_words<Word, uint8_t, Word, Word>(Tensor(x.type(), storage, shape), pick, condition,
                                                stored_as(x, storage), stored_as(y, storage));
  });
}

// first, first + 1, ... in the shape of `tensor`.
Tensor positions_of(const Tensor& tensor, int64_t first) {
  Array<int64_t> positions(tensor.shape());
  for (int64_t& position : positions) position = first++;
  return positions;
}

// Strings and complex numbers fit no word, so their positions are selected instead.
Tensor select_by_position(const Tensor& condition, const Tensor& x, const Tensor& y, const Shape& shape) {
  const Array<const int64_t> chosen(select_numbers(condition, positions_of(x, 0), positions_of(y, x.size()), shape));
  return take(concatenate({x.reshaped({x.size()}), y.reshaped({y.size()})}, 0), 0, chosen.span()).reshaped(shape);
}

void where(Node& node) {
  const Tensor condition = converted(rounded(node.input(0)), ElementType::kBool);
  const Tensor& x = node.input(1);
  const Tensor& y = node.input(2);
  const Shape shape = broadcast_shapes(condition.shape(), broadcast_shapes(x.shape(), y.shape()));
  node.output((is_numeric(x.type()) ? select_numbers : select_by_position)(condition, x, y, shape));
}

const Family kWhere("logic", [](Registry& registry) {
  registry.add("Where", 9, where);
  registry.declare({"Where"}, {.copies = {1, 2}, .elementwise = true});
});

}  // namespace
}  // namespace assay
