#include <numeric>

#include "reference_ops/bounds/terms.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/experts/mixture.h"
#include "reference_ops/movement/parts.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/quantization/cuda_layout.h"
#include "reference_ops/quantization/linear.h"
#include "reference_ops/quantization/packed_bounds.h"

// QMoE's weights, which stay packed.
namespace assay {
namespace {

using namespace bound_terms;

enum class ExpertFormat : uint8_t { kInteger, kFp4, kNvFp4, kFp8, kFp4WithFp8Activations };

ExpertFormat expert_format(const Node& node) {
  return node.choice<ExpertFormat>("quant_type", {"int", "fp4", "nvfp4", "fp8", "wfp4afp8"});
}

int64_t expert_bits(const Node& node, int number) {
  const ExpertFormat format = expert_format(node);
  if (format != ExpertFormat::kInteger) return format == ExpertFormat::kFp8 ? 8 : 4;
  const int64_t bits = node.integer_or(text("fc", number, "_expert_weight_bits"), node.integer("expert_weight_bits"));
  require(bits == 2 || bits == 3 || bits == 4 || bits == 8, "an expert's weights have 2, 3, 4 or 8 bits, not ", bits);
  return bits;
}

// The number for which each code of a small floating type stands.
template <ElementType kType>
std::span<const double> floating_levels() {
  static const std::vector<double> levels = [] {
    std::vector<uint8_t> codes(1 << info(kType).bits);
    std::iota(codes.begin(), codes.end(), 0);
    std::vector<double> values(codes.size());
    decode(kType, reinterpret_cast<const std::byte*>(codes.data()), std::ssize(codes), values.data());
    return values;
  }();
  return levels;
}

// From codes of 4 bits that run along the outputs, [inputs, outputs / 2], to those that run along the inputs.
Tensor repacked_by_output(const Tensor& codes, int64_t outputs, int64_t inputs) {
  Tensor lines(ElementType::kUint8, {outputs, inputs / 2});
  const std::byte* from = codes.bytes();
  std::byte* to = lines.mutable_bytes();
  for (int64_t line = 0; line < outputs; ++line) {
    for (int64_t k = 0; k < inputs; k += 2) {
      *to++ = static_cast<std::byte>(packed_code(from, k * outputs + line, 4) |
                                     packed_code(from, (k + 1) * outputs + line, 4) << 4);
    }
  }
  return lines;
}

// One projection of all experts.
class QuantizedProjection {
 public:
  QuantizedProjection(const Steps& steps, const ExpertProjection& projection)
      : steps_(steps),
        node_(steps.node()),
        size_(projection),
        format_(expert_format(node_)),
        bits_(expert_bits(node_, projection.number)),
        codes_(node_.input(projection.weights_input)) {
    const ElementType stored = format_ == ExpertFormat::kFp8 ? ElementType::kFloat8E4M3Fn : ElementType::kUint8;
    require(codes_.type() == stored, "input '", name("experts_weights"), "' is ", codes_.type(), ", but must be ",
            stored);
    codes_ = rounded(codes_);
    if (format_ == ExpertFormat::kInteger) {
      read_integers();
      return;
    }
    require(!node_.has_input(zero_points_input()), "floating-point weights cannot have '", name("zero_points"), "'");
    format_ == ExpertFormat::kFp8 ? read_fp8() : read_fp4();
  }

  Tracked operator()(int64_t expert, const Tracked& rows) const {
    const LowBitProduct product{weights_of(expert)};
    Tracked y{product(Tensor(rows.value.type(), ElementType::kFloat64, product.shape(rows.value)), rows.value),
              std::nullopt, true};
    if (steps_.budget() != nullptr) y.errors = errors_of(product, rows, y.value);
    return y;
  }

 private:
  std::string name(std::string_view part) const { return text("fc", size_.number, "_", part); }
  int zero_points_input() const { return 10 + size_.number; }

  const Tensor& checked_input(int i, std::string_view part, const Shape& shape) const {
    return shaped_input(node_, i, name(part), shape);
  }

  void read_scales(const Shape& shape) { scales_ = checked_input(size_.weights_input + 1, "scales", shape); }

  // The third projection shares the first one's.
  void read_global_scales() {
    global_scales_ = checked_input(size_.number == 2 ? 16 : 15, "global_scale", {size_.experts});
  }

  // By default each provider takes the codes in an order of its own. The CPU's is the plain one.
  bool has_cuda_layout() const {
    const int64_t prepacked = integer_between(node_, "weights_prepacked", -1, 1, -1);
    if (prepacked == 1 && bits_ == 8) {
      return node_.reading(
                 2, "prepacked 8-bit weights are read in the CUDA provider's layout, not in row-major order") == 0;
    }
    const bool fits = (bits_ == 4 || bits_ == 8) && size_.inputs % 64 == 0 && size_.outputs % 64 == 0;
    if (prepacked != -1 || !fits) return prepacked == 1;
    return node_.reading(2,
                         "without 'weights_prepacked', the weights are read in row-major order, not in the CUDA "
                         "provider's layout") == 1;
  }

  void read_integers() {
    is_prepacked_ = has_cuda_layout();
    const bool named_as_for_cuda = codes_.shape() == Shape{size_.experts, size_.inputs, size_.outputs * bits_ / 8};
    if (!is_prepacked_ || !named_as_for_cuda) check_expert_shape(node_, size_, bits_);
    const int scales_input = size_.weights_input + 1;
    has_blocks_ = node_.has_input(scales_input) && node_.input(scales_input).rank() == 3;
    block_size_ = size_.inputs;
    if (has_blocks_) {
      const int64_t blocks = std::max<int64_t>(node_.input(scales_input).dim(2), 1);
      block_size_ =
          node_.flag("block_size") ? positive_integer(node_, "block_size") : ceil_divide(size_.inputs, blocks);
    }
    const int64_t blocks = ceil_divide(size_.inputs, block_size_);
    read_scales(has_blocks_ ? Shape{size_.experts, size_.outputs, blocks} : Shape{size_.experts, size_.outputs});
    if (!node_.has_input(zero_points_input())) return;
    zero_points_ = checked_input(zero_points_input(), "zero_points",
                                 has_blocks_ ? Shape{size_.experts, size_.outputs, ceil_divide(blocks * bits_, 8)}
                                             : Shape{size_.experts, ceil_divide(size_.outputs * bits_, 8)});
  }

  void read_fp8() {
    check_expert_shape(node_, size_);
    block_size_ = node_.integer_or("block_size", 0);
    if (block_size_ > 0) {
      return read_scales(
          {size_.experts, ceil_divide(size_.outputs, block_size_), ceil_divide(size_.inputs, block_size_)});
    }
    block_size_ = size_.inputs;
    read_global_scales();
  }

  // The kernels take the shape [experts, inputs, outputs / 2], and the operator's text [experts, outputs, inputs / 2].
  void read_fp4() {
    block_size_ = format_ == ExpertFormat::kNvFp4 ? 16 : 32;
    require(size_.inputs % block_size_ == 0, "a row of ", size_.inputs, " weights does not divide into blocks of ",
            block_size_);
    const bool turned =
        size_.outputs % 2 == 0 && codes_.shape() == Shape{size_.experts, size_.inputs, size_.outputs / 2};
    if (!turned) check_expert_shape(node_, size_, bits_);
    runs_along_outputs_ =
        turned && !(format_ == ExpertFormat::kNvFp4 && node_.integer_or("weights_prepacked", -1) == 1);
    read_scales({size_.experts, size_.outputs, size_.inputs / block_size_});
    read_global_scales();
  }

  // [outputs, blocks]
  Tensor scales_of(int64_t expert) const {
    const Shape shape = {size_.outputs, ceil_divide(size_.inputs, block_size_)};
    Tensor scales = scales_ ? item_of(*scales_, expert) : broadcast_to(real(1), shape);
    if (scales_ && format_ == ExpertFormat::kFp8) scales = repeated_in_blocks(scales, 0, block_size_, size_.outputs);
    if (global_scales_) scales = each(std::multiplies(), scales, item_of(*global_scales_, expert));
    return scales.reshaped(shape);
  }

  // Without blocks, they are packed along the outputs.
  Tensor zero_points_of(int64_t expert) const {
    Tensor packed = item_of(*zero_points_, expert);
    if (has_blocks_) return packed;
    const Tensor codes = unpack_codes(packed, static_cast<int>(bits_), size_.outputs);
    return converted(codes, ElementType::kFloat64).reshaped({size_.outputs, 1});
  }

  PackedWeights weights_of(int64_t expert) const {
    Tensor codes = item_of(codes_, expert);
    if (runs_along_outputs_) codes = repacked_by_output(codes, size_.outputs, size_.inputs);
    if (is_prepacked_)
      codes = from_cuda_layout(codes, size_.outputs, size_.inputs, static_cast<int>(bits_), CudaLayout::kSm80);
    PackedWeights weights{.lines = size_.outputs,
                          .length = size_.inputs,
                          .bits = static_cast<int>(bits_),
                          .codes = codes,
                          .line_stride = size_.inputs,
                          .block_size = block_size_,
                          .scales = scales_of(expert)};
    if (zero_points_) weights.zero_points = zero_points_of(expert);
    if (format_ == ExpertFormat::kInteger) {
      weights.default_zero_point = 1 << (bits_ - 1);
    } else {
      weights.levels =
          bits_ == 8 ? floating_levels<ElementType::kFloat8E4M3Fn>() : floating_levels<ElementType::kFloat4E2M1>();
    }
    return weights;
  }

  // The level matters only for blocks of 4-bit weights. The CPU kernels for the other widths work in int8 at every
  // level.
  AccuracyLevel accuracy_level() const {
    const bool coarse = has_blocks_ && (bits_ != 4 || node_.integer_or("accuracy_level", 0) == 4);
    return coarse ? AccuracyLevel::kInt8 : AccuracyLevel::kUnset;
  }

  Tracked::Errors errors_of(LowBitProduct product, const Tracked& rows, const Tensor& exact) const {
    const ProductError own =
        packed_product_error(*steps_.budget(), product, rows.value, std::nullopt, exact, accuracy_level());
    Tensor worst = rows.worst(), typical = rows.typical();
    if (format_ == ExpertFormat::kFp4WithFp8Activations) {
      // Under a scale that fits the row, a backend may round the activations to float8e4m3fn.
      const Tensor largest = fold<double>(magnitudes(rows.value), {1}, Fold::kMaximum);
      const Tensor rounding =
          each([](double x, double top) { return 0x1p-4 * std::fabs(x) + 0x1p-14 * top; }, rows.value, largest);
      worst = each(std::plus(), worst, rounding);
      typical = each(std::plus(), typical, rounding);
    }
    const auto times = [&](const Tensor& errors, PackedWeights::Form form) {
      product.weights.form = form;
      return errors.rank() == 0 ? errors : product(Tensor(ElementType::kFloat64, exact.shape()), errors);
    };
    const StorageError stored(exact.type());
    const auto in_all = [=](double value, double error, double moved) { return error + moved + stored(value); };
    const auto usually = [=](double value, double error, double variance) {
      return std::sqrt(error * error + variance + stored(value) * stored(value));
    };
    return {each(in_all, exact, own.worst, times(worst, PackedWeights::Form::kMagnitudes)),
            each(usually, exact, own.typical,
                 times(each(std::multiplies(), typical, typical), PackedWeights::Form::kSquares))};
  }

  const Steps& steps_;
  const Node& node_;
  ExpertProjection size_;
  ExpertFormat format_;
  int64_t bits_;
  Tensor codes_;
  std::optional<Tensor> scales_, global_scales_, zero_points_;
  int64_t block_size_ = 0;
  bool has_blocks_ = false;
  bool runs_along_outputs_ = false;
  bool is_prepacked_ = false;
};

}  // namespace

const ExpertWeights kQuantizedExperts = {
    {2, 5, 8},
    {4, 7, 10},
    [](const Node& node, int number, const Tensor& stored) { return stored.size() * 8 / expert_bits(node, number); },
    [](const Steps& steps, const ExpertProjection& projection) -> ExpertProduct {
      return QuantizedProjection(steps, projection);
    }};

}  // namespace assay
