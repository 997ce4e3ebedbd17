#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/quantization/gguf_formats.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

using enum ElementType;

// Sets the attributes that Pack and Unpack share, and gives codes that fit them, with the axis along which they lie.
std::pair<Tensor, int64_t> draw_codes(Draft& draft) {
  using Grouping = std::pair<int, int>;
  int64_t radix = 0;
  if (draft.vary()) {
    // The last ones need all of 32 bits, and of 63.
    const auto [base, size] = draft.pick<Grouping>({{3, 5}, {5, 3}, {6, 1}, {4, 2}, {256, 4}, {255, 7}, {3, 39}});
    draft.set("radix", radix = base);
    draft.set("group_size", size);
  } else {
    const int bits = draft.pick({3, 1, 2, 4, 5, 6, 7, 8});
    draft.set("bits", bits);
    radix = 1 << bits;
  }
  Shape shape = draft.shape(1);
  const int64_t axis = draft.choose_axis(shape, false, std::ssize(shape) - 1);
  if (shape[axis] > 0) shape[axis] += draft.between(0, 40);
  return {draft.ordinary(kUint8, shape, 0, static_cast<double>(radix - 1)), axis};
}

void pack(Draft& draft) {
  draft.input(0, draw_codes(draft).first);
  if (draft.vary()) draft.set("output_type", static_cast<int>(draft.output_type()));
}

// Not every row of words is valid, so the input is what Pack gives.
void unpack(Draft& draft) {
  const auto [codes, axis] = draw_codes(draft);
  NodeSpec packing{.op = "Pack", .version = draft.version()};
  packing.attributes.assign(draft.attributes().begin(), draft.attributes().end());
  packing.attributes.emplace_back("axis", axis);
  packing.attributes.emplace_back("output_type", int64_t{static_cast<int>(draft.type(0))});
  draft.input(0, rounded(LoneNode(packing, {codes}, {true}).output(0)));
  draft.set("count", codes.dim(axis));
}

bool is_ordinary(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::fabs(value) < 1e4; }) &&
         std::ranges::any_of(values, [](double value) { return std::fabs(value) > 1e-2; });
}

// Any bytes are valid. Outside a special case, a block is drawn again until its scale is an ordinary number.
void dequantize_packed(Draft& draft) {
  const GgufFormat& format = gguf_formats()[draft.between(0, std::ssize(gguf_formats()) - 1)];
  Shape shape = draft.is(Flavour::kLarge) || draft.is(Flavour::kSpecial) ? Shape{draft.size(), 3} : draft.shape(1, 2);
  std::vector<uint64_t> bytes;
  std::vector<uint8_t> block(format.bytes);
  std::vector<double> values(format.elements);
  for (int64_t i = 0; i < element_count(shape); ++i) {
    do {
      for (uint8_t& byte : block) byte = draft.between(0, 255);
      format.decode(block, values);
    } while (!draft.is(Flavour::kSpecial) && !is_ordinary(values));
    bytes.insert(bytes.end(), block.begin(), block.end());
  }
  shape.back() *= format.elements;
  draft.parameter(0, make_tensor(kUint8, {std::ssize(bytes)}, bytes));
  draft.set("format", std::string(format.name));
  draft.set("shape", shape);
  if (draft.vary()) draft.set("output_dtype", static_cast<int>(draft.output_type()));
}

const Recipes kPacking([](Recipes& recipes) {
  recipes.add({"Pack"}, pack);
  recipes.add({"Unpack"}, unpack);
  recipes.add({"DequantizePacked"}, dequantize_packed);
});

}  // namespace
}  // namespace assay
