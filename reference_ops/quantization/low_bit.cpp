#include "reference_ops/quantization/low_bit.h"

#include <bit>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/matrices/matrix_product.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/quantization/cuda_layout.h"

namespace assay {
namespace {

// What the codes of bitsandbytes stand for, as float32 values.
constexpr double kFloat4[] = {0.0,  1.0F / 192,  2.0F / 3,  1,  1.0F / 3,  0.5,  1.0F / 6,  0.25,
                              -0.0, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5, -1.0F / 6, -0.25};
// clang-format off
constexpr double kNormalFloat4[] = {
    -1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
    0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1};
// clang-format on

// The attributes that both operators have.
PackedWeights read_dimensions(const Node& node, int64_t bits) {
  const int64_t lines = node.integer("N"), length = node.integer("K"), block_size = read_block_size(node);
  require(lines >= 0 && length >= 0, "attributes 'K' and 'N' must not be negative");
  require(checked_multiply(block_size, bits) % 8 == 0, "blocks of ", block_size, " weights of ", bits,
          " bits do not fill whole bytes");
  require(is_floating(node.input(0).type()) && is_floating(node.input(2).type()),
          "input 'A' and the scales must have a floating-point type");
  require(node.input(1).type() == ElementType::kUint8, "input 'B' is ", node.input(1).type(), ", not uint8");
  return {.lines = lines, .length = length, .bits = static_cast<int>(bits), .block_size = block_size};
}

// Older files hold these inputs flat.
const Tensor& regrouped_input(const Node& node, int i, std::string_view name, const Shape& shape) {
  const Tensor& input = node.input(i);
  const bool is_regrouped =
      input.size() == element_count(shape) && (input.rank() <= 1 || shape.size() == 1 || input.dim(0) == shape[0]);
  if (!is_regrouped) invalid(wrong_shape(name, input.shape(), shape));
  return input;
}

bool omits_weights(const Shape& given, const Shape& full) {
  if (given.size() != full.size() || given == full) return false;
  for (size_t axis = 0; axis < full.size(); ++axis) {
    if (given[axis] != 0 && given[axis] != full[axis]) return false;
  }
  return true;
}

Ints read_blocks_by_position(const Node& node, int i, const PackedWeights& weights) {
  Ints blocks = to_integers(node.input(i));
  require(node.input(i).shape() == Shape{weights.length} || node.input(i).shape() == Shape{weights.line_stride},
          "input 'g_idx' has shape ", node.input(i).shape(), ", but needs [", weights.length, "]");
  blocks.resize(weights.length);
  for (const int64_t block : blocks) {
    require(block >= 0 && block < weights.blocks(), "input 'g_idx' refers to block ", block, ", but there are ",
            weights.blocks(), " blocks");
  }
  return blocks;
}

void require_depth(const Tensor& left, int64_t depth) {
  require(left.rank() >= 1 && left.dim(-1) == depth, "input 'A' has shape ", left.shape(),
          ", but its last dimension must be ", depth);
}

void mat_mul_n_bits(Node& node) {
  constexpr int kBias = 5;
  const Tensor& a = node.input(0);
  integer_between(node, "accuracy_level", 0, 4);
  const std::optional<LowBitProduct> product = mat_mul_n_bits_product(node);
  const Tensor* bias = node.has_input(kBias) ? &regrouped_input(node, kBias, "bias", {node.integer("N")}) : nullptr;
  require_depth(a, node.integer("K"));
  Shape shape = a.shape();
  shape.back() = node.integer("N");
  if (product) return node.output((*product)(node.allocate(a.type(), shape), a, bias));
  node.output(bias != nullptr ? broadcast_to(bias->reshaped({shape.back()}), shape) : Tensor::zeros(a.type(), shape));
}

void mat_mul_bnb4(Node& node) {
  const Tensor& a = node.input(0);
  const LowBitProduct product = mat_mul_bnb4_product(node);
  node.output(product(node.allocate(a.type(), product.shape(a)), a));
}

const Family kLowBit("low-bit weights", [](Registry& registry) {
  registry.add("com.microsoft.MatMulNBits", 1, mat_mul_n_bits);
  registry.add("com.microsoft.MatMulBnb4", 1, mat_mul_bnb4);
  registry.declare({"com.microsoft.MatMulNBits"},
                   {.weights = InputSet::from(1), .indices = {{.input = 4, .into = kNoInput}}});
  registry.declare({"com.microsoft.MatMulBnb4"}, {.weights = {1, 2}});
});

}  // namespace

Shape LowBitProduct::shape(const Tensor& left) const {
  require_depth(left, transposed ? weights.length : weights.lines);
  Shape shape = left.shape();
  shape.back() = transposed ? weights.lines : weights.length;
  return shape;
}

Tensor LowBitProduct::operator()(Tensor result, const Tensor& left, const Tensor* bias) const {
  if (transposed || result.size() == 0) return multiply_packed(std::move(result), left, weights, bias);
  constexpr int64_t kSlab = 128;
  for (int64_t first = 0; first < weights.length; first += kSlab) {
    const int64_t width = std::min(kSlab, weights.length - first);
    const Array<double> slab(Shape{weights.lines, width});
    parallel_for(weights.lines, width, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) unpack_line(weights, line, first, slab.span(line * width, width));
    });
    MatrixProduct product = {result.size() / weights.length, weights.lines, width,
                             Matrix::row_major(left, 0, weights.lines), Matrix::row_major(slab, 0, width)};
    if (bias != nullptr) product.addend = Matrix{bias, first, 0, 1};
    multiply(product, result, first, weights.length);
  }
  return result;
}

std::optional<LowBitProduct> mat_mul_n_bits_product(const Node& node) {
  PackedWeights weights = read_dimensions(node, integer_between(node, "bits", 2, 8));
  const int64_t lines = weights.lines, blocks = weights.blocks();
  const Shape packed_shape = {lines, blocks, weights.block_size * weights.bits / 8};
  const int64_t prepacked = integer_between(node, "weight_prepacked", 0, 2, 0);
  if (prepacked == 0 && omits_weights(node.input(1).shape(), packed_shape)) return std::nullopt;

  weights.line_stride = checked_multiply(blocks, weights.block_size);
  weights.codes = regrouped_input(node, 1, "B", packed_shape);
  if (prepacked != 0) {
    weights.codes = from_cuda_layout(weights.codes, lines, weights.line_stride, weights.bits,
                                     prepacked == 1 ? CudaLayout::kSm80 : CudaLayout::kSm90);
  }
  weights.scales = regrouped_input(node, 2, "scales", {lines, blocks});
  weights.default_zero_point = 1 << (weights.bits - 1);
  if (node.has_input(3)) {
    const ElementType type = node.input(3).type();
    require(type == ElementType::kUint8 || is_floating(type), "input 'zero_points' cannot be ", type);
    weights.zero_points =
        regrouped_input(node, 3, "zero_points", {lines, is_floating(type) ? blocks : weights.zero_point_bytes()});
  }
  if (node.has_input(4)) weights.blocks_by_position = read_blocks_by_position(node, 4, weights);
  return LowBitProduct{std::move(weights)};
}

LowBitProduct mat_mul_bnb4_product(const Node& node) {
  PackedWeights weights = read_dimensions(node, 4);
  const int64_t count = checked_multiply(weights.lines, weights.length),
                kind = integer_between(node, "quant_type", 0, 1);
  weights.line_stride = weights.length;
  weights.codes = regrouped_input(node, 1, "B", {ceil_divide(count, 2)});
  weights.scales = regrouped_input(node, 2, "absmax", {ceil_divide(count, weights.block_size)});
  weights.levels = kind == 0 ? std::span(kFloat4) : std::span(kNormalFloat4);
  weights.bitsandbytes = true;
  return {std::move(weights), node.flag("transB")};
}

Tensor unpack_codes(const Tensor& bytes, int bits, int64_t count, ElementType type) {
  const Tensor stored = rounded(bytes);
  Shape shape = bytes.shape();
  const int64_t line_bytes = std::exchange(shape.back(), count);
  Tensor codes(type, shape);
  for (int64_t line = 0; line * count < codes.size(); ++line) {
    const std::byte* from = stored.bytes(line * line_bytes);
    std::byte* to = codes.mutable_bytes(line * count);
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<std::byte>(packed_code(from, i, bits));
  }
  return codes;
}

int64_t read_block_size(const Node& node) {
  const int64_t size = positive_integer(node, "block_size");
  if (size < 16 || !std::has_single_bit(static_cast<uint64_t>(size))) {
    node.deviation(text("attribute 'block_size' is ", size, ", but should be a power of 2 and at least 16"));
  }
  return size;
}

}  // namespace assay
