#include <algorithm>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

using enum ElementType;

Tensor bytes(Draft& draft, const Shape& shape) { return draft.ordinary(kUint8, shape, 0, 255); }

// Quantizers write scales of either sign.
Tensor scales(Draft& draft, int i, const Shape& shape, double about) {
  const Array<double> values(draft.type(i), shape);
  const bool has_signs = draft.vary();
  for (double& value : values) {
    value = draft.random().real(about / 2, about * 2);
    if (has_signs && draft.random().chance()) value = -value;
  }
  return rounded(values);
}

// What both products have. The last block is often cut short.
struct Projection {
  explicit Projection(Draft& draft) : block(draft.pick({32, 16, 32, 64, 128, 256})) {
    k = block * draft.between(1, draft.is(Flavour::kLarge) ? 5 : 3);
    if (draft.vary()) k -= draft.between(1, block - 1);
    n = draft.is(Flavour::kLarge) ? draft.between(33, 70) : draft.size() * draft.pick({4, 1, 8});
    draft.set("K", k);
    draft.set("N", n);
    draft.set("block_size", block);
  }

  int64_t block, k = 0, n = 0;
};

// One row, as in decoding, or several. Long rows would all hold a special value, so only the first gets any.
void fill_left(Draft& draft, int64_t depth) {
  Shape shape(draft.is(Flavour::kLowRank) ? 1 : draft.pick({2, 3, 2, 4}), 1);
  if (shape.size() > 2) shape[0] = draft.between(1, 2);
  if (shape.size() > 1 && (draft.is(Flavour::kSpecial) || draft.pick({true, true, false}))) {
    shape.end()[-2] = draft.is(Flavour::kEmpty) ? 0 : draft.size() + 1;
  }
  if (draft.is(Flavour::kEmpty)) shape[0] = 0;
  shape.back() = depth;
  Tensor a = draft.ordinary(draft.type(0), shape, draft.pick({-2.0, -2.0, 0.0}), 2);
  if (draft.is(Flavour::kSpecial)) {
    const Tensor first = draft.values(a.type(), {std::min<int64_t>(depth, 8)}, -2, 2);
    std::copy_n(first.bytes(), first.byte_size(), a.mutable_bytes());
  }
  draft.input(0, a);
}

void mat_mul_n_bits(Draft& draft) {
  const Projection size(draft);
  const int64_t bits = draft.pick({4, 4, 8, 2}), blocks = ceil_divide(size.k, size.block);
  draft.set("bits", bits);
  if (!draft.is(Flavour::kPlain)) draft.set("accuracy_level", draft.pick({0, 0, 1, 2, 3, 4, 4, 4}));
  fill_left(draft, size.k);
  draft.constant(1, bytes(draft, {size.n, blocks, size.block * bits / 8}));
  draft.constant(2, scales(draft, 2, {size.n, blocks}, 1.0 / (1 << bits)));
  if (draft.vary()) {
    draft.constant(3, draft.pick({true, true, false}) ? bytes(draft, {size.n, ceil_divide(blocks * bits, 8)})
                                                      : draft.ordinary(draft.type(0), {size.n, blocks}, 0, 1 << bits));
  }
  if (draft.vary() && draft.vary()) {
    Ints groups = draft.shuffled(size.k);
    for (int64_t& group : groups) group /= size.block;
    draft.constant(4, make_tensor(kInt32, {size.k}, groups));
  }
  if (draft.vary()) draft.constant(5, draft.ordinary(draft.type(5), {size.n}));
}

void mat_mul_bnb4(Draft& draft) {
  const Projection size(draft);
  const bool transposed = draft.pick({true, true, true, false});
  draft.set("quant_type", draft.between(0, 1));
  if (!transposed) draft.set("transB", 0);
  if (draft.vary()) draft.set("training_mode", 1);
  fill_left(draft, transposed ? size.k : size.n);
  draft.constant(1, bytes(draft, {ceil_divide(size.n * size.k, 2)}));
  draft.constant(2, draft.ordinary(draft.type(2), {ceil_divide(size.n * size.k, size.block)}, 0.25, 1));
}

// onnxruntime takes bytes only as a table: rows are gathered, and quantized along their length.
void gather_block_quantized(Draft& draft) {
  const ElementType type = draft.type(0);
  const bool is_table = type == kUint8;
  const int64_t rank = draft.is(Flavour::kLowRank) ? 1 + is_table : draft.pick({2, 2, 3});
  const int64_t gather_axis = is_table || !draft.vary() ? 0 : draft.between(0, rank - 1);
  const int64_t axis = is_table || !draft.vary() ? rank - 1 : draft.between(0, rank - 1);
  const int64_t bits = is_table ? draft.pick({4, 8, 2}) : 4, per_element = is_table ? 8 / bits : 1;
  const int64_t block = is_floating(type) ? draft.pick({16, 32, 0}) : draft.pick({16, 32, 128});
  draft.set("gather_axis", gather_axis - (draft.vary() ? rank : 0));
  draft.set("quantize_axis", axis - (draft.vary() ? rank : 0));
  draft.set("block_size", block);
  if (bits != 4) draft.set("bits", bits);

  Shape shape(rank);
  for (int64_t& dim : shape) dim = draft.size() + 1;
  shape[axis] = std::max<int64_t>(block, 16) * draft.between(1, 3);
  if (draft.vary()) shape[axis] -= 4 * draft.between(1, 3);
  Shape blocks = shape;
  for (int64_t& dim : blocks) dim = is_floating(type) && draft.vary() ? 1 : dim;
  blocks[axis] = block == 0 ? 1 : ceil_divide(shape[axis], block);
  const double size = shape[gather_axis], reach = is_floating(type) ? 6 : 255;
  shape.back() /= per_element;
  draft.constant(0, draft.ordinary(type, shape, -reach, reach));
  const Shape indices = draft.is(Flavour::kLarge) ? Shape{2, draft.size()} : draft.shape(0, 2);
  const double lowest = draft.vary() ? -size : 0;
  draft.input(1, draft.ordinary(draft.type(1), indices, lowest, size - 1));
  draft.constant(2, scales(draft, 2, blocks, 0.05));
  blocks.back() = ceil_divide(blocks.back(), per_element);
  if (!is_floating(type) && draft.vary()) draft.constant(3, draft.ordinary(type, blocks, -reach, reach));
}

const Recipes kLowBit([](Recipes& recipes) {
  recipes.add({"com.microsoft.MatMulNBits"}, mat_mul_n_bits);
  recipes.add({"com.microsoft.MatMulBnb4"}, mat_mul_bnb4);
  recipes.add({"com.microsoft.GatherBlockQuantized"}, gather_block_quantized);
});

}  // namespace
}  // namespace assay
