#include <bit>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/quantization/linear.h"
#include "reference_ops/quantization/low_bit.h"

// Gathers first, and unpacks and dequantizes only what it has gathered.
namespace assay {
namespace {

struct Table {
  explicit Table(const Node& node);

  int64_t gather_axis, quantize_axis;
  int bits = 8;  // of a code within a byte; 8 where each element is one code
  Shape shape;   // in codes
  int64_t block_size;
  double default_zero_point = 0;
};

Table::Table(const Node& node) : shape(node.input(0).shape()) {
  const Tensor &data = node.input(0), &scales = node.input(2);
  gather_axis = normalize_axis(node.integer("gather_axis"), data.rank());
  quantize_axis = normalize_axis(node.integer("quantize_axis"), data.rank());
  if (data.type() == ElementType::kUint8) {
    const int64_t given = node.integer("bits");
    require(given == 2 || given == 4 || given == 8, "attribute 'bits' is ", given, ", not 2, 4 or 8");
    bits = static_cast<int>(given);
    require(bits == 8 || gather_axis != data.rank() - 1,
            "cannot gather along the last axis, because each of its bytes packs several values");
    shape.back() = checked_multiply(shape.back(), 8 / bits);
    default_zero_point = 1 << (bits - 1);
  }
  const bool has_real_codes = is_floating(data.type());
  const bool is_one_block = has_real_codes && node.integer("block_size") == 0;
  block_size = is_one_block ? std::max<int64_t>(shape[quantize_axis], 1) : read_block_size(node);

  Shape blocks = shape;
  blocks[quantize_axis] = ceil_divide(shape[quantize_axis], block_size);
  for (int64_t axis = 0; has_real_codes && axis < std::min(data.rank(), scales.rank()); ++axis) {
    if (axis != quantize_axis && scales.dim(axis) == 1) blocks[axis] = 1;
  }
  require(is_floating(scales.type()), "input 'scales' is ", scales.type(), ", not a floating-point type");
  shaped_input(node, 2, "scales", blocks);
  if (!node.has_input(3)) return;
  require(!has_real_codes, "data of type ", data.type(), " cannot have zero points");
  blocks.back() = ceil_divide(blocks.back(), 8 / bits);
  require(node.input(3).type() == data.type() && node.input(3).shape() == blocks, "input 'zero_points' must be ",
          data.type(), " of shape ", blocks, ", not ", node.input(3).type(), " of shape ", node.input(3).shape());
}

// The dequantized slices at `positions`, which take the place of the gather axis.
Tensor slices_at(const Node& node, const Table& table, const Ints& positions) {
  const int64_t axis = table.gather_axis;
  const Tensor& scales = node.input(2);
  const auto gathered = [&](const Tensor& source, const Ints& at, int64_t last_dimension) {
    const Tensor part = take(source, axis, at);
    return source.type() == ElementType::kUint8 && table.bits < 8 ? unpack_codes(part, table.bits, last_dimension)
                                                                  : part;
  };
  Ints blocks = positions;
  for (int64_t& block : blocks) {
    block = scales.dim(axis) == 1 ? 0 : axis == table.quantize_axis ? block / table.block_size : block;
  }
  const Tensor codes = gathered(node.input(0), positions, table.shape.back());
  const auto parameter = [&](const Tensor& source) {
    Tensor part = gathered(source, blocks, scales.dim(-1));
    if (axis == table.quantize_axis) return part;
    return repeated_in_blocks(part, table.quantize_axis, table.block_size, codes.dim(table.quantize_axis));
  };
  const Tensor zero_point =
      node.has_input(3) ? parameter(node.input(3)) : make_scalar(ElementType::kFloat64, table.default_zero_point);
  return dequantize(node.allocate(scales.type(), codes.shape()), codes, {parameter(scales), zero_point});
}

void gather_block_quantized(Node& node) {
  const Table table(node);
  const auto after = table.shape.begin() + table.gather_axis + 1;
  const int64_t size = after[-1];
  const Shape shape =
      joined(joined({table.shape.begin(), after - 1}, node.input(1).shape()), {after, table.shape.end()});
  if (size == 0 || element_count(shape) == 0) return node.output(Tensor::zeros(node.input(2).type(), shape));

  Ints positions = to_integers(node.input(1));
  const Array<double> outside(joined({std::ssize(positions)}, Shape(table.shape.end() - after, 1)));
  for (int64_t i = 0; i < outside.size(); ++i) {
    outside[i] = positions[i] < -size || positions[i] >= size ? 1 : 0;
    positions[i] = outside[i] != 0 ? 0 : normalize_index(positions[i], size);
  }
  Tensor slices = slices_at(node, table, positions);
  if (std::ranges::max(outside) != 0) {
    const auto clear = [](double value, double is_outside) { return is_outside != 0 ? 0 : value; };
    slices = map<double, double, double>(Tensor::like(slices, slices.shape()), clear, slices, outside);
  }
  node.output(slices.reshaped(shape));
}

const Family kGatherBlockQuantized("low-bit weights", [](Registry& registry) {
  registry.add("com.microsoft.GatherBlockQuantized", 1, gather_block_quantized);
  registry.declare({"com.microsoft.GatherBlockQuantized"},
                   {.weights = {0, 2, 3}, .indices = {{.input = 1, .axis_attribute = "gather_axis"}}});
});

}  // namespace
}  // namespace assay
