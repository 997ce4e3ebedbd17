#include "reference_ops/quantization/packed_bounds.h"

#include "reference_ops/bounds/noise.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {
namespace {

using namespace bound_terms;
using enum ElementType;
using Form = PackedWeights::Form;
using In = std::span<const double>;
using Out = std::span<double>;

constexpr double kLargestInt8 = 127;
// onnxruntime's WebGPU provider quantizes the left operand in blocks of this length, whatever those of the weights.
constexpr int64_t kLeastInt8Block = 128;

// Replaces each element by `formula(element, step)`, with the step of its block when that is quantized to int8.
template <class F>
Tensor with_int8_steps(const Tensor& left, int64_t block_size, const F& formula) {
  const auto row = [&](int64_t, In in, Out out) {
    for (size_t first = 0; first < in.size(); first += block_size) {
      const In block = in.subspan(first, std::min<size_t>(block_size, in.size() - first));
      const double step = std::max(maximum(block), -minimum(block)) / kLargestInt8;
      for (size_t i = 0; i < block.size(); ++i) out[first + i] = formula(block[i], step);
    }
  };
  return map_lanes<double, double>(Tensor(kFloat64, left.shape()), left, Lanes(left.shape(), left.rank() - 1), row);
}

// The coarsest floating type that a level admits.
ElementType type_of(AccuracyLevel level) {
  return level <= AccuracyLevel::kFloat32 ? kFloat32 : level == AccuracyLevel::kFloat16 ? kFloat16 : kBfloat16;
}

// How far each element of the left operand may move, in any conversion that the level admits.
Tensor conversion_error(const Tensor& left, AccuracyLevel level, int64_t int8_block, Figure figure) {
  if (level <= AccuracyLevel::kFloat32) return real(0);
  const ElementType type = type_of(level);
  const auto rounding = [unit = rounding_unit(type), least = ulp(type, 0) / 2, limit = info(type).largest,
                         share = figure.share()](double a) {
    return std::fabs(a) > limit ? kNoDemand : share * std::max(unit * std::fabs(a), least);
  };
  if (level != AccuracyLevel::kInt8) return each(rounding, left);
  // A value under half a step becomes zero, and so loses no more than itself.
  return with_int8_steps(left, int8_block, [=](double a, double step) {
    return std::fabs(a) < step / 2 ? std::fabs(a) : std::max(figure.share() * step / 2, rounding(a));
  });
}

// How it moves in the conversion that the level names.
Tensor plain_conversion(const Tensor& left, AccuracyLevel level, int64_t block_size) {
  if (level != AccuracyLevel::kInt8) return each(std::minus(), converted(left, type_of(level)), left);
  return with_int8_steps(left, block_size,
                         [](double a, double step) { return step > 0 ? std::nearbyint(a / step) * step - a : 0; });
}

// The size of the terms that cancel where a backend sums codes and zero points apart, as a root of squares over blocks.
Tensor zero_point_terms(const PackedWeights& weights, const Tensor& left, const Shape& shape) {
  if (!weights.zero_points && weights.default_zero_point == 0) return real(0);
  const int64_t blocks = weights.blocks(), rows = element_count(shape) / weights.lines;
  const Array<const double> a = widen<double>(left);
  const Array<double> sizes(Shape{rows, blocks});
  for (int64_t i = 0; i < rows; ++i) {
    const Array<double> sums(Shape{blocks});
    for (int64_t k = 0; k < weights.length; ++k) {
      const int64_t block = weights.blocks_by_position.empty() ? k / weights.block_size : weights.blocks_by_position[k];
      const double value = a[i * weights.length + k];
      sums[block] += value;
      sizes[i * blocks + block] += value * value;
    }
    for (int64_t block = 0; block < blocks; ++block) sizes[i * blocks + block] += sums[block] * sums[block];
  }
  const bool has_reals = weights.zero_points && is_floating(weights.zero_points->type());
  const Tensor zeros = has_reals ? weights.zero_points->reshaped(weights.scales.shape())
                                 : real(weights.zero_points ? (1 << weights.bits) - 1 : weights.default_zero_point);
  const Tensor squares = each([](double z, double s) { return z * s * z * s; }, zeros, weights.scales);
  Tensor sums(kFloat64, shape);
  multiply({rows, blocks, weights.lines, Matrix::row_major(sizes, 0, blocks),
            Matrix::row_major(squares, 0, blocks).transposed()},
           sums, 0, weights.lines);
  return each([](double sum) { return std::sqrt(sum); }, sums);
}

// The relative error of rounding to a type, if that is narrower than float32.
double narrow_unit(ElementType type) { return info(type).bits < 32 ? rounding_unit(type) : 0; }

class Analysis {
 public:
  Analysis(const ErrorBudget& budget, const LowBitProduct& product, const Tensor& left,
           const std::optional<Array<double>>& moved, const Tensor& exact, AccuracyLevel level)
      : budget_(budget),
        product_(product),
        left_(left),
        exact_(exact),
        moved_(moved),
        level_(level),
        u_(budget.sum_unit()),
        steps_(left.dim(-1) + 4.0),
        root_(std::sqrt(steps_)),
        stored_(std::max(narrow_unit(left.type()), narrow_unit(type_of(level)))),
        is_coarse_(stored_ > 0 || moved) {}

  ProductError bound() const {
    const double relative = u_ * steps_ + 2 * stored_;
    const Tensor worst =
        times(each([=](double a, double by) { return relative * std::fabs(a) + by; }, left_, shifts(Figure{false})),
              Form::kMagnitudes);
    const Tensor apart = zero_point_terms(product_.weights, left_, exact_.shape());
    // Small weights lose their low bits in float16.
    const Tensor lost = level_ == AccuracyLevel::kFloat16
                            ? each(std::multiplies(), total(magnitudes(left_), {left_.rank() - 1}), real(0x1p-25))
                            : real(0);
    const auto finished = [&](const Tensor& error, double of_apart, double of_lost) {
      const auto formula = [=, limit = budget_.sum_overflow() * relative](double e, double most, double z,
                                                                          double small) {
        return most <= limit ? e + of_apart * z + of_lost * small : kNoDemand;
      };
      return each(formula, error, worst, apart, lost);
    };
    const double own = narrow_unit(left_.type());
    const double walk = budget_.unit() * root_ * std::sqrt(product_.weights.blocks()) / 3;
    return {finished(worst, 2 * (budget_.unit() * steps_ + own) * root_, 1),
            finished(typical(worst, relative), walk + own / 2, 1 / root_)};
  }

  // As for any sum of products, the roundings of the partial sums add like a random walk, and equal terms round alike.
  Tensor deviation() const {
    const double sorted = 0.01 * budget_.worst_order() * budget_.worst_order();
    const double share = stored_ * stored_ / 3 + u_ * u_ * steps_ * (1.0 / 12 + sorted * steps_);
    const auto formula = [=, this, limit = budget_.sum_overflow()](double variance, double r) {
      const double squares = variance / share + 0x1p-1022;
      const double alike = std::fabs(r) * (r * r / squares) * (u_ / 8 + stored_ / 2 / steps_);
      return steps_ * squares > limit * limit ? kNoDemand : std::sqrt(variance + u_ * u_ * steps_ * r * r / 18) + alike;
    };
    return each(formula, variances(share), exact_);
  }

 private:
  Tensor times(const Tensor& rows, Form form) const {
    LowBitProduct product = product_;
    product.weights.form = form;
    return product(Tensor(kFloat64, exact_.shape()), rows);
  }

  // Of each element of the left operand. Noise is that of the usual backend, whose blocks are those of the weights.
  Tensor shifts(Figure figure) const {
    const int64_t block = std::max(product_.weights.block_size, budget_.estimates_noise() ? 1 : kLeastInt8Block);
    Tensor converted = conversion_error(left_, level_, block, figure);
    if (!moved_) return converted;
    return each([share = figure.share()](double by, double moved) { return by + share * moved; }, converted, *moved_);
  }

  // From the left operand's shifts, and from errors whose variance is `share` of each term's square.
  Tensor variances(double share) const {
    const auto variance = [=](double a, double by) { return share * a * a + by * by; };
    return times(each(variance, left_, shifts(Figure{true})), Form::kSquares);
  }

  Tensor typical(const Tensor& worst, double relative) const {
    if (!is_coarse_) {
      return each([this](double most, double r) { return most / root_ + u_ * steps_ * std::fabs(r) / 4; }, worst,
                  exact_);
    }
    const bool sums_narrowly = u_ > 0x1p-20;
    const double summing = sums_narrowly ? u_ * root_ / 2 : u_ * steps_;
    // The errors of a conversion need not cancel: all small values beside an outlier may be lost, for example.
    const Tensor of_conversion =
        level_ > AccuracyLevel::kFloat32
            ? times(plain_conversion(left_, level_, product_.weights.block_size), Form::kValues)
            : real(0);
    const auto formula = [=, this](double variance, double most, double r, double converted) {
      const double alike = most > 0 ? relative * std::fabs(r) / most : 0;
      // A 16-bit sum of like signs may stop growing.
      const double of_sum = sums_narrowly ? summing + std::min(1.0, u_ * steps_ / 4) * alike * alike : summing / 4;
      const double lean = (2 * stored_ * alike + of_sum) * std::fabs(r);
      return std::max(1.1 * std::sqrt(variance), std::fabs(converted)) + lean;
    };
    return each(formula, variances(stored_ * stored_ / 2 + summing * summing), worst, exact_, of_conversion);
  }

  const ErrorBudget& budget_;
  const LowBitProduct& product_;
  const Tensor &left_, &exact_;
  const std::optional<Array<double>>& moved_;
  AccuracyLevel level_;
  double u_, steps_, root_;
  double stored_;   // the rounding of a weight, where that is to a 16-bit type
  bool is_coarse_;  // more than the sum's roundings may be lost
};

void allow_product(ErrorBudget& budget, const LowBitProduct& product, AccuracyLevel level, int bias_input) {
  const Node& node = budget.node();
  const bool has_bias = node.has_input(bias_input);
  const Tensor bias = has_bias ? node.input(bias_input).reshaped({product.weights.lines}) : real(0);
  const Tensor exact = has_bias ? each(std::minus(), budget.exact(), bias) : Tensor(budget.exact());
  const ProductError error = packed_product_error(budget, product, node.input(0), budget.uncertainty(0), exact, level);
  budget.allow(0, error.worst, error.typical);
  if (!has_bias) return;
  // The sum may start from the bias, or be stored before the bias is added.
  allow_both(budget, 0, [&](Figure figure) {
    const double lost = budget.sum_unit() * figure.steps(product.weights.length);
    const double stored = figure.share() * rounding_unit(node.input(0).type());
    return each([=](double b, double r) { return lost * std::fabs(b) + stored * std::fabs(r); }, bias, exact);
  });
}

void mat_mul_n_bits(ErrorBudget& budget) {
  const std::optional<LowBitProduct> product = mat_mul_n_bits_product(budget.node());
  if (product) allow_product(budget, *product, static_cast<AccuracyLevel>(budget.node().integer("accuracy_level")), 5);
}

void mat_mul_bnb4(ErrorBudget& budget) {
  allow_product(budget, mat_mul_bnb4_product(budget.node()), AccuracyLevel::kUnset, budget.node().input_count());
}

// The product is rounded once, but a 16-bit one may be rounded to float32 first.
void gather_block_quantized(ErrorBudget& budget) {
  budget.elementwise(budget.node().input(2).type() == kFloat32 ? 0 : 0.5);
}

const BoundRules kLowBit([](BoundRules& rules) {
  rules.add({"com.microsoft.MatMulNBits"}, mat_mul_n_bits);
  rules.add({"com.microsoft.MatMulBnb4"}, mat_mul_bnb4);
  rules.add({"com.microsoft.GatherBlockQuantized"}, gather_block_quantized);
});

}  // namespace

ProductError packed_product_error(const ErrorBudget& budget, const LowBitProduct& product, const Tensor& left,
                                  const std::optional<Array<double>>& moved, const Tensor& exact, AccuracyLevel level) {
  if (exact.size() == 0) return {exact, exact};
  const Analysis analysis(budget, product, left, moved, exact, level);
  if (!budget.estimates_noise()) return analysis.bound();
  const Tensor noise = each(std::divides(), analysis.deviation(), real(kNoiseShare));
  return {noise, noise};
}

}  // namespace assay
